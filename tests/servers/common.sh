# shellcheck shell=bash
# What the server scripts share. Each one starts a real server in a scratch folder, prints one line of JSON, and
# serves until its stdin closes. So a test that panics, or is killed, still leaves nothing behind.
set -euo pipefail

PATH=$PATH:/usr/sbin
cache=${XDG_CACHE_HOME:-$HOME/.cache}/sitemend-tests
# Not under TMPDIR, which may be too long a path for a Unix socket.
work=$(mktemp -d /tmp/sitemend-server.XXXXXX)
groups=()

clean_up() {
  local group
  # Else bash announces each server that it has killed.
  exec 2>/dev/null
  for group in "${groups[@]}"; do kill -KILL -- "-$group" || true; done
  wait
  rm -rf "$work"
}
trap clean_up EXIT
trap 'exit 1' HUP INT TERM PIPE
cd "$work"

fail() {
  echo "$0: $*" >&2
  exit 1
}

need() {
  local program
  for program; do hash "$program" 2>/dev/null || fail "$program is not installed; tests/run installs it"; done
}

# launch NAME PATTERN COMMAND...: starts a process group, and waits for PATTERN in NAME.log.
launch() {
  local log=$work/$1.log pattern=$2 deadline=$((SECONDS + 300))
  shift 2
  setsid "$@" </dev/null >"$log" 2>&1 &
  groups+=($!)
  until grep -qsE "$pattern" "$log"; do
    if ! kill -0 $! 2>/dev/null || ((SECONDS > deadline)); then fail "$1 did not start: $(tail -n 30 "$log")"; fi
    sleep 0.05
  done
}

# launch_database NAME: MariaDB on the socket $work/db.sock. With no grant tables it needs no slow install step.
launch_database() {
  need mariadbd mariadb
  mkdir db
  launch db 'ready for connections' mariadbd --no-defaults --user="$(id -un)" --datadir="$work/db" \
    --tmpdir="$work" --socket="$work/db.sock" --skip-networking --skip-grant-tables --innodb-log-file-size=8M \
    --innodb-buffer-pool-size=32M --innodb-flush-log-at-trx-commit=0 --innodb-file-per-table=0 \
    --innodb-doublewrite=0 --innodb-stats-persistent=0 --innodb-use-native-aio=0 --debug-no-sync
  mariadb --no-defaults --socket="$work/db.sock" -e "CREATE DATABASE $1 CHARACTER SET utf8mb4"
}

# install_once NAME FUNCTION: has FUNCTION fill $cache/NAME, unless an earlier run has.
install_once() {
  mkdir -p "$cache"
  (
    flock 9
    [[ ! -e $cache/$1.done ]] || exit 0
    rm -rf "${cache:?}/$1"
    "$2" "$cache/$1" </dev/null >&2
    touch "$cache/$1.done"
  ) 9>"$cache/$1.lock"
}

install_node() {
  if hash micromamba 2>/dev/null; then
    micromamba create -qy -p "$1" --override-channels -c conda-forge nodejs=22
  else
    need npm
    npm install --silent --prefix "$1" node@22
  fi
}

use_node_22() {
  [[ $(node --version 2>/dev/null) != v22.* ]] || return 0
  install_once node-22 install_node
  PATH=$cache/node-22/bin:$cache/node-22/node_modules/.bin:$PATH
}

serve() {
  echo "$1"
  while read -r _; do :; done
}
