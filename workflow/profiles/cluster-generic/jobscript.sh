#!/bin/sh
# properties = {properties}
({exec_job}) || exit
# For status.sh, where PBS keeps no history of finished jobs.
[ -z "$PBS_JOBID" ] || touch "$PBS_O_WORKDIR/.snakemake/pbs/$PBS_JOBID.done"
