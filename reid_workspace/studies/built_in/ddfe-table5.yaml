title: DDFE, Table 5. One network against two, on other backbones
base: ddfe-market
# AGW's L2 term is harmless under BatchNorm. HorNet has LayerNorm, as ConvNeXt does.
variants:
  ResNet-50, single:
    set:
      <<: &single {model.branches: 1, model.drop_path: 0, loss.itm: false, loss.curricular_face: 0, loss.cross_entropy: 1}
      model.backbone: resnet50.tv_in1k
      train.weight_decay: 0.0005
    published: {Market-1501: [86.5, 94.3, 60.6]}
  ResNet-50, dual:
    set: {model.backbone: resnet50.tv_in1k, train.weight_decay: 0.0005}
    published: {Market-1501: [89.2, 95.7, 67.8]}
  MogaNet-T, single:
    set: {<<: *single, model.backbone: moganet_tiny, train.weight_decay: 0.0005}
    published: {Market-1501: [85.9, 93.8, 61.6]}
  MogaNet-T, dual:
    set: {model.backbone: moganet_tiny, train.weight_decay: 0.0005}
    published: {Market-1501: [86.8, 94.4, 62.4]}
  HorNet-T (GF), single:
    set: {<<: *single, model.backbone: hornet_tiny_gf}
    published: {Market-1501: [86.9, 94.4, 63.3]}
  HorNet-T (GF), dual:
    set: {model.backbone: hornet_tiny_gf}
    published: {Market-1501: [88.8, 95.6, 66.6]}
