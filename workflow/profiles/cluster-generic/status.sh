#!/bin/sh
# Tells Snakemake whether the PBS job $1 is `running`, or has ended in `success` or `failed`.

report=$(qstat -x -f "$1" 2>&1)
[ $? -eq 127 ] && { echo "$0 needs qstat. Adapt it to your scheduler." >&2; exit 1; }
case $report in *"not configured to maintain job history"*) report=$(qstat -f "$1" 2>&1) ;; esac

case $report in
*"job_state = "[FC]* | *"Unknown Job Id"* | *"Job has finished"*)
    # A server that keeps no history forgets the exit status, so jobscript.sh leaves a file too.
    if echo "$report" | grep -q "Exit_status = 0$" || [ -e ".snakemake/pbs/$1.done" ]; then
        echo success
    else
        echo "PBS job $1 failed or was killed. Its output is in $PWD/.snakemake/pbs/." >&2
        echo failed
    fi
    ;;
*"job_state = "*) echo running ;;
*)
    # A server that does not answer is asked again later.
    echo "No status of PBS job $1: $report" >&2
    echo running
    ;;
esac
