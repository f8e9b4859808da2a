#!/usr/bin/env bash
# Start a one-node Slurm cluster, run the tests marked `slurm` on it, and stop it.
# Needs root and Debian's slurmctld, slurmd, slurm-client, munge, iproute2 and util-linux.
# The cluster lives in a network namespace that has loopback only, so nothing can reach it.
set -euo pipefail
cd "$(dirname "$0")/.."
PATH=$PATH:/usr/sbin

if [[ $EUID != 0 ]]; then
    echo "slurmd must run as root. Run this as root, or in a virtual machine." >&2
    exit 1
fi
for program in slurmctld slurmd sbatch munged ip unshare; do
    if ! command -v "$program" >/dev/null; then
        echo "There is no $program. Run: apt-get update && apt-get install -y" \
            "--no-install-recommends slurmctld slurmd slurm-client munge iproute2 util-linux" >&2
        exit 1
    fi
done
if [[ -z ${EIGENDECODE_OWN_NETWORK:-} ]]; then
    if ! unshare --net true; then
        echo "The cluster needs a network namespace. Run this on a host or a virtual machine," \
            "or in a container with CAP_SYS_ADMIN." >&2
        exit 1
    fi
    EIGENDECODE_OWN_NETWORK=1 exec unshare --net bash scripts/test-slurm.sh "$@"
fi
ip link set lo up
ip address add 127.0.0.2/8 dev lo # Slurm resolves no name while 127.0.0.1 is the only address

home=$(mktemp -d)
daemons=()
stop() {
    timeout 3 scancel --user root 2>/dev/null || true
    for _ in {1..20}; do
        [[ -n $(timeout 2 squeue --noheader 2>/dev/null) ]] && sleep 0.5 || break
    done
    kill "${daemons[@]}" 2>/dev/null || true
    wait
    rm -rf "$home"
}
trap stop EXIT
chmod 755 "$home"
mkdir "$home/state" "$home/spool"
(umask 077 && head -c 1024 /dev/urandom >"$home/munge.key")

export SLURM_CONF=$home/slurm.conf
node=$(hostname -s)
cat >"$SLURM_CONF" <<CONF
ClusterName=test
SlurmctldHost=$node(127.0.0.1)
SlurmUser=root
# A requeued job waits for its credential to expire, by default two minutes.
AuthInfo=socket=$home/munge.socket,cred_expire=10
StateSaveLocation=$home/state
SlurmdSpoolDir=$home/spool
SlurmctldPidFile=$home/slurmctld.pid
SlurmdPidFile=$home/slurmd.pid
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=1
MpiDefault=none
KillWait=2
JobRequeue=0
NodeName=$node NodeAddr=127.0.0.1 CPUs=2
PartitionName=main Nodes=ALL Default=YES State=UP
CONF

munged --foreground --socket "$home/munge.socket" --key-file "$home/munge.key" \
    --pid-file "$home/munged.pid" --seed-file "$home/munged.seed" >"$home/munged.log" 2>&1 &
daemons+=($!)
slurmctld -D >"$home/slurmctld.log" 2>&1 &
daemons+=($!)
slurmd -D >"$home/slurmd.log" 2>&1 &
daemons+=($!)

while ((SECONDS < 20)); do
    if [[ $(timeout 2 sinfo --noheader --format=%T 2>/dev/null) == idle ]]; then
        "${PYTHON:-.venv/bin/python}" -m pytest -m slurm tests/study "$@"
        exit
    fi
    sleep 0.5
done
echo "Slurm did not start:" >&2
tail -n 20 "$home"/*.log >&2
exit 1
