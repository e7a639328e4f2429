title: Weight decay on a pretrained ConvNeXt, scored on held-out training people
base: ddfe-market
set:
  data.train_split_only: true
  model.backbone: convnext_tiny.fb_in1k
  model.height: 128
  model.width: 64
  train.epochs: 10
variants:
  No decay:
  Adam's L2 term:
    set: {train.weight_decay: 0.0005}
  AdamW:
    set: {train.optimizer: adamw, train.weight_decay: 0.05, train.norm_weight_decay: 0}
