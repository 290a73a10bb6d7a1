"""These graph algorithms serve the plan. None recurses, because a chain may be 100,000 long."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping

Edges = Mapping[str, Collection[str]]
"""This maps each node to the nodes that it points to."""


def components(edges: Edges) -> list[list[str]]:
    """Return the strongly connected components, each after all those that it points to.

    This is Tarjan's algorithm, with `path` in place of the call stack. A node is in `low_link` only
    while it is on `stack`.
    """
    groups: list[list[str]] = []
    visit_order: dict[str, int] = {}
    low_link: dict[str, int] = {}
    stack: list[str] = []
    path: list[tuple[str, Iterator[str], int]] = []

    def enter(node: str) -> None:
        visit_order[node] = low_link[node] = len(visit_order)
        path.append((node, iter(edges[node]), len(stack)))
        stack.append(node)

    for start in edges:
        if start not in visit_order:
            enter(start)
        while path:
            node, targets, depth = path[-1]
            for target in targets:
                if target in low_link:
                    low_link[node] = min(low_link[node], visit_order[target])
                elif target in edges and target not in visit_order:
                    enter(target)
                    break
            else:
                path.pop()
                if low_link[node] == visit_order[node]:
                    groups.append(stack[depth:])
                    del stack[depth:]
                    for member in groups[-1]:
                        del low_link[member]
                else:
                    low_link[path[-1][0]] = min(low_link[path[-1][0]], low_link[node])
    return groups


def reachable_counts(edges: Edges, groups: list[list[str]]) -> dict[str, int]:
    """Return how many nodes each node leads to, at any distance. `groups` is `components(edges)`.

    Each set of nodes is held as the bits of an integer. To save memory, a node's set is dropped
    once all the nodes that point to it have been visited.
    """
    unvisited_sources = Counter(target for targets in edges.values() for target in targets)
    reachable_bits: dict[str, int] = {}
    counts: dict[str, int] = {}
    for group in groups:
        for node in group:
            below = 0
            for target in edges[node]:
                below |= reachable_bits.get(target, 0)
                unvisited_sources[target] -= 1
                if not unvisited_sources[target]:
                    reachable_bits.pop(target, None)
            if unvisited_sources[node]:
                reachable_bits[node] = below | 1 << len(counts)
            counts[node] = below.bit_count()
    return counts


def longest_chains(edges: Edges, groups: list[list[str]]) -> dict[str, int]:
    """Return the length of the longest chain from each node. `groups` is `components(edges)`."""
    lengths: dict[str, int] = {}
    for group in groups:
        for node in group:
            lengths[node] = 1 + max((lengths.get(target, 0) for target in edges[node]), default=0)
    return lengths
