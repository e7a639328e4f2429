title: DDFE's whole loss against one plain branch, for ten epochs at 128x64
base: cpu-market
set: {train.epochs: 10}
variants:
  Single network:
    set: {model.branches: 1, model.drop_path: 0, loss.itm: false, loss.curricular_face: 0, loss.cross_entropy: 1}
  DDFE:
