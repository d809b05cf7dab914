# snakemake --profile profiles/cluster-generic all
# For schedulers without a plugin of their own. The commands and the two scripts beside this file are
# for PBS Pro; adapt them to yours.
executor: cluster-generic
# A site defines ngpus only if it has GPUs, and qsub refuses a resource that it does not know.
cluster-generic-submit-cmd: >-
  mkdir -p .snakemake/pbs && qsub -V -j oe -o .snakemake/pbs/
  -l select=1:ncpus={threads}:mem={resources.mem_mb}mb$([ {resources.gpu} -eq 0 ] || echo :ngpus={resources.gpu})
  -l walltime={resources.runtime}:00
cluster-generic-status-cmd: status.sh
cluster-generic-cancel-cmd: qdel
jobscript: jobscript.sh
default-resources:
  gpu: 0
jobs: 100
keep-going: true
latency-wait: 60
retries: 2

groups:
  predict_splits: evaluation
  score_predictions: evaluation
  attack_model: attack
  score_attack: attack
