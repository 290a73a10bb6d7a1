"""This package gives a project's installed dependencies to another folder, and watches them."""
