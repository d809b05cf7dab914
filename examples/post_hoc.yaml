# One small ResNet, trained once, and seven ways to read its uncertainty.
#
#     uqflow reproduce resnet --configfile post_hoc.yaml
#
# The image sets are downloaded unless data_dir holds them.
run: post_hoc
experiments:
  resnet:
    seeds: 1
    dataset:
      source: fashion
      held_out_classes: [4, 7]  # coats and sneakers, the near OOD set
      ood: [mnist, notmnist]
      shifts: [gaussian_noise, blur, contrast]
      train_size: 12000
      validation_size: 2000
      test_size: 2000
    network:
      module: uqflow.networks:ResNet
      args: {blocks: 1, stride: 2}
    training:
      steps: 3000
      batch_size: 64
      optimizer: sgd
      learning_rate: 0.1
      schedule: warmup_cosine
      weight_decay: 0.0005
      augment:
        - RandomCrop: {size: 28, padding: 2}
        - RandomHorizontalFlip
    methods:
      map: {label: Softmax}
      temperature: {from: map}
      energy: {from: map}
      knn: {from: map}
      mahalanobis: {from: map}
      laplace: {from: map}
      hybrid: {from: map, options: {warmup: 100, draws: 200, thinning: 3}}
      hybrid_gp: {from: map, options: {features: 128, warmup: 100, draws: 200, thinning: 2}}
