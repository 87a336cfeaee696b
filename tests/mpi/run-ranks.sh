#!/bin/sh
# Starts ranks under Open MPI that talk only within this machine, and ends them
# at a time limit.
#
#   run-ranks.sh SECONDS RANKS [MPIRUN-OPTION...] PROGRAM [ARGUMENT...]
set -eu

seconds=$1 ranks=$2
shift 2
if [ "$(id -u)" = 0 ]; then
  set -- --allow-run-as-root "$@"
fi
exec mpirun --oversubscribe --mca btl self,vader --mca oob_tcp_if_include lo \
  --timeout "$seconds" -n "$ranks" "$@"
