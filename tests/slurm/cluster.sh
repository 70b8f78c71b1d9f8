#!/usr/bin/env bash
# Run a command on a one-node Slurm with one pretend GPU. It needs root, slurm-wlm, munge and iproute2.
# The cluster lives in network, mount and process namespaces of its own: it has only loopback,
# changes no file of this machine, and ends with the command.
set -euo pipefail

if [ "$$" != 1 ]; then
    exec unshare --net --mount --pid --fork --kill-child --mount-proc "$0" "$@"
fi
ip link set lo up
ip address add 127.0.0.2/8 dev lo # Or Slurm cannot resolve 127.0.0.1.

state=/etc/slurm # The job-step plugin looks nowhere else.
mount -t tmpfs -o mode=755 tmpfs $state
host=$(hostname --short)
echo "Name=gpu File=/dev/null" >$state/gres.conf
echo "CgroupPlugin=cgroup/v1" >$state/cgroup.conf
cat >$state/slurm.conf <<END
ClusterName=mrmend
SlurmctldHost=$host(127.0.0.1)
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=root
AuthInfo=socket=$state/munge.socket
StateSaveLocation=$state/controller
SlurmdSpoolDir=$state/node
SlurmctldPidFile=$state/controller.pid
SlurmdPidFile=$state/node.pid
SlurmctldLogFile=$state/controller.log
SlurmdLogFile=$state/node.log
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
SchedulerParameters=batch_sched_delay=0
SlurmdParameters=config_overrides
ReturnToService=2
GresTypes=gpu
NodeName=$host NodeAddr=127.0.0.1 CPUs=8 RealMemory=64000 Gres=gpu:1
PartitionName=all Nodes=ALL Default=YES State=UP
END

mungekey --create --keyfile=$state/munge.key
munged --force --key-file=$state/munge.key --socket=$state/munge.socket \
    --pid-file=$state/munge.pid --log-file=$state/munge.log --seed-file=$state/munge.seed
slurmctld
slurmd
for _ in $(seq 30); do
    [ "$(sinfo --noheader --format=%t)" = idle ] && break
    sleep 1
done
srun --immediate=20 true || { tail $state/*.log && exit 1; }
"$@"
