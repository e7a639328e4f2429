title: The trials behind fast and balanced, scored on held-out training people
base: fast
set: {data.train_split_only: true}
variants:
  The starting point:
    set: {loss.cosine_margin: 0.1, train.lr: 0.00025, train.start_scale: 1, train.grow_at: 0.65}
  fast:
  fast at a higher rate and margin:
    set: {loss.cosine_margin: 0.3, train.lr: 0.0006}
  ConvNeXt-T for seven epochs:
    set:
      model.height: 192
      model.width: 96
      model.flip_average: true
      train.epochs: 7
      train.lr: 0.00025
      train.start_scale: 0.66666667
      train.grow_at: 0.45
      train.pad: 10
      train.erase: 0.5
  balanced:
    set: &balanced
      model.backbone: vit_base_patch14_dinov2.lvd142m
      model.height: 140
      model.width: 70
      model.last_stride: 2
      train.lr: 0.00012
      train.layer_decay: 0.89
      train.start_scale: 1
      train.grow_at: 0.65
      train.pad: 10
      train.erase: 0.5
  balanced for ten epochs:
    set: {<<: *balanced, train.epochs: 10}
