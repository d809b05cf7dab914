# snakemake --profile profiles/slurm all --config gpus=1
# docs/clusters.md says what to adapt to your site.
executor: slurm
jobs: 100
keep-going: true
latency-wait: 60
# Each retry asks for more memory and time, and training resumes from its checkpoint.
retries: 2

set-resources:
  train_model_on_gpu:
    slurm_partition: gpu
  predict_splits_on_gpu:
    slurm_partition: gpu
  attack_model_on_gpu:
    slurm_partition: gpu

# Jobs of a few seconds share a submission.
groups:
  predict_splits: evaluation
  score_predictions: evaluation
  attack_model: attack
  score_attack: attack
  build_synthetic_dataset: synthetic
  make_figure: summaries
  make_table: summaries
group-components:
  evaluation: 4
  synthetic: 4
  summaries: 4
