#!/bin/sh
# The command of the npm package: it finds this platform's binary and becomes it.
# It is a shell script because exec leaves no process in between, so signals,
# Ctrl+Z, nohup and exit codes work as they do for the binary itself.
case $(uname -s) in
Darwin) turbo_system=darwin ;;
Linux) turbo_system=linux ;;
*) turbo_system=unknown ;;
esac
turbo_package=$(readlink -f -- "$0")
turbo_package=${turbo_package%/bin/*}

# The platform's package is inside this one or beside it. npm has chosen the processor.
for turbo_binary in \
  "$turbo_package"/node_modules/opencode-turbo-"$turbo_system"-*64/bin/opencode-turbo \
  "$turbo_package"/../opencode-turbo-"$turbo_system"-*64/bin/opencode-turbo; do
  [ -x "$turbo_binary" ] && exec "$turbo_binary" "$@"
done
echo "opencode-turbo: the npm package with the binary for $(uname -sm) is not installed." >&2
echo "Install it too, or install again without --omit=optional. On Windows, allow install scripts." >&2
exit 127
