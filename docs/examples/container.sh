#!/bin/sh
# This wrapper runs each of Treadle's processes in a new container:
#
#     treadle run --sandbox-command "container.sh docker IMAGE"
#     treadle run --sandbox-command "container.sh podman IMAGE"
#
# The image needs the agent, the project's tools, /bin/sh and GNU timeout.
set -eu
engine=$1 image=$2
shift 2

# Each `set` puts options in front of those that are there already.
# The engine passes SIGTERM on to timeout, which signals the process and kills it 2 s later. So the
# container ends even if Treadle has to kill the engine's client.
set -- --entrypoint timeout "$image" --kill-after=2 0 "$@"

while read -r mode path; do
    set -- --volume "$path:$path:$mode" "$@"
done <<END
$TREADLE_PATHS
END

# The engine takes each value from its own environment, so no secret is in its command line.
for name in $TREADLE_VARIABLES; do
    set -- --env "$name" "$@"
done

# New files must belong to you. With rootless Docker, leave out --user.
case ${engine##*/}:$(id -u) in
    podman:0) ;;
    podman:*) set -- --userns keep-id "$@" ;;
    *) set -- --user "$(id -u):$(id -g)" "$@" ;;
esac

# With label=disable, SELinux allows the mounts without giving your files new labels.
exec "$engine" run --rm --interactive --init \
    --cap-drop ALL --security-opt no-new-privileges --security-opt label=disable \
    --tmpfs "$HOME:exec,mode=1777" --env "HOME=$HOME" --workdir "$PWD" "$@"
