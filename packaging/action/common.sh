# shellcheck shell=bash
# What the action's steps share. They keep to bash 3.2, which macOS has.
set -euo pipefail

# The repairs for a branch go to its name with this prefix, in a commit by this committer.
# shellcheck disable=SC2034
readonly repair_branch_prefix=sitemend/repairs-to- committer=sitemend@localhost

# annotate LEVEL TEXT: shows a message on the run's page. Escaped, an input in it cannot start a command of its own.
annotate() {
  local text=${2//%/%25}
  text=${text//$'\r'/%0D}
  echo "::$1 title=sitemend::${text//$'\n'/%0A}"
}

fail() {
  annotate error "$*"
  exit 2
}

# Runs git without the checkout's hooks, which would see the token. In a container, the checkout is another user's.
git() {
  command git -c safe.directory="$GITHUB_WORKSPACE" -c core.hooksPath=/dev/null "$@"
}
