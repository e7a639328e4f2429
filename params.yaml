# The whole truth about a run. `reid use RECIPE` rewrites the values and keeps these comments.

data:
  # A folder, a zip or an s3:// address; or a .yaml file of generator settings.
  source: inputs/synthetic.yaml
  # auto, market (also DukeMTMC-reID), msmt17, veri, folders, manifest, pattern or mot.
  layout: auto
  # A CSV or Parquet file within the source, if there are several.
  manifest: null
  # Labels in file names, like "{camera}_{identity}_*.jpg"; or the videos' cameras, like "{camera}/*".
  pattern: null
  # A CSV file within the source that names the people of some or all tracks, as `reid link` writes.
  people: null
  # Where nothing else gives cameras, read them from names like 0002_c1s1_03.jpg or cam2/a.jpg.
  cameras_in_names: true
  skip_unreadable: false
  # Use only this share of the people, for a quick run.
  identity_fraction: 1.0
  # Where the source gives no split: the share of identities, or sequences, kept for the test.
  test_fraction: 0.3
  # The share of training identities held out for validation.
  val_fraction: 0.0
  # To choose settings: leave the test set out, and score on test_fraction of the training people.
  train_split_only: false
  seed: 0
  # What wrote the tracks: auto, motchallenge, cvat, visdrone, boxmot, bytetrack or plain.
  tracker: auto
  # The number that the tracks give to a video's first frame: 0 or 1, or null to find it.
  first_frame: null
  # Which boxes to crop. null takes the classes that are people in the tracker's numbering.
  classes: null
  min_visibility: 0.25
  frame_step: 1
  # Whether each track is a person of its own. null is true only for frames with no named cameras.
  tracks_are_people: null
  # Otherwise a track keeps at most this many crops, spread evenly from its first to its last.
  crops_per_track: 32

model:
  # A timm name, or resnet50_ibn_a, moganet_tiny or hornet_tiny_gf.
  backbone: test_resnet
  branches: 2
  height: 64
  width: 32
  last_stride: 1
  gem_p: 3.0
  gem_learnable: true
  # Damp the directions in which the training descriptors vary most.
  whitening: false
  # Describe a crop by its mean with its mirror image, which takes twice as long.
  flip_average: false
  # AGW's non-local blocks, for ResNets. The published figures come from an inner width of 1.
  non_local: false
  non_local_width: 1
  # A model folder or a file of backbone weights to start from; inputs/no-local-weights for none.
  init_from: inputs/no-local-weights
  # Without those: download timm's weights (true), or start at random (false).
  pretrained: false
  # P. Block i is dropped at P/i (inverse), or at a rate that rises from 0 to P (linear).
  drop_path: 0.1
  drop_path_rule: inverse

# Terms are given by their weights; 0 leaves one out.
loss:
  # Weighted regularised triplet, on each branch and in the Integration Training Module.
  triplet: 1.0
  normalize_triplet: true
  # exact, as in the equation; or agw, as in AGW's code, where far negatives' weights fade.
  triplet_softmax: exact
  # CurricularFace on each branch: lambda 2, m and s.
  curricular_face: 0.05
  margin: 0.4
  scale: 30.0
  # Cross-entropy on each branch. The smoothing also holds in the module below.
  cross_entropy: 0.0
  label_smoothing: 0.1
  # The deviation from which the weights of cross-entropy's and focal Tversky's classifier start.
  classifier_std: 0.001
  # Focal Tversky on each branch. Its shape also holds in the module below.
  focal_tversky: 0.0
  tversky_alpha: 0.7
  tversky_beta: 0.3
  tversky_gamma: 0.75
  # A cosine classifier that starts from class means, and the pair loss; and their m and s.
  cosine_classifier: 0.0
  pair: 0.0
  cosine_margin: 0.1
  cosine_scale: 20.0
  # The Integration Training Module, lambda 1, and focal Tversky on its logits.
  itm: true
  itm_cross_entropy: 0.05
  itm_focal_tversky: 0.0

train:
  # 0 scores the network as it starts.
  epochs: 12
  # These stretch or shorten the run, and its schedule, to a number of steps. max_steps wins.
  min_steps: 0
  max_steps: null
  identities_per_batch: 16
  images_per_identity: 4
  # adam, adamw, sgd (momentum 0.9), or another name that timm's optimiser factory knows.
  optimizer: adam
  lr: 0.003
  # Under adam this is an L2 term, which erodes a pretrained ConvNeXt.
  weight_decay: 0.0005
  # Each block of the backbone has this share of the next block's rate.
  layer_decay: 1.0
  # Other values for the classifiers and the ITM's layer; null takes those above.
  head_lr: null
  head_weight_decay: null
  # Other values for norms, biases and every other parameter of one dimension.
  norm_lr: null
  norm_weight_decay: null
  # After the warm-up: cosine; steps (x0.1 at each decay_at); or linear (to 0, from the first
  # decay_at). Both times are fractions of the run.
  schedule: cosine
  warmup: 0.08333333
  decay_at: [0.33333333, 0.58333333]
  # From x0.1: in ten stairs, or linear.
  warmup_shape: stairs
  # flip and erase are probabilities; pad is in pixels at a height of 256.
  flip: 0.5
  pad: 10
  erase: 0.5
  # Until this fraction of the run, images are shrunk by start_scale, which makes steps cheaper.
  start_scale: 1.0
  grow_at: 0.65
  # identities; or tracks, which uses none, and links tracks into people at these fractions of the run.
  labels: identities
  relink_at: [0.1, 0.25, 0.45, 0.7]
  # last, or best: the epoch with the highest validation mAP.
  keep: last
  # auto, float32, bfloat16 or float16.
  precision: auto
  seed: 0

extract:
  precision: auto
  batch_size: 64

rerank:
  # k_reciprocal (Zhong et al., 2017). lambda is the plain distance's share of the result.
  method: k_reciprocal
  k1: 20
  k2: 6
  lambda: 0.3

evaluate:
  # The length of the CMC curve.
  max_rank: 50
  # With one camera, and one track of a person: how many frames away a match must lie.
  min_frame_gap: 30
  # mean, as in both papers, or the Market-1501 authors' trapezoid.
  ap: mean

report:
  # How many queries to show of each kind, and the seed that picks the random ones.
  queries: 12
  seed: 0
  # false leaves out every picture of a person.
  images: true

# Where and how fast the stages run. Changing these reruns nothing.
runtime:
  # auto, cpu, cuda or cuda:N.
  device: auto
  # Training processes, one for each GPU. They share the batch, which stays the same size.
  processes: 1
  # Threads that decode images; null is one for each core, up to 8.
  workers: null
  # Decoded training images past this size are kept on disk, beside the checkpoints.
  memory_gb: 4.0
  # The most queries whose distances are computed at once.
  block_size: 1024
  checkpoint_seconds: 60.0
  # null is reid-checkpoints/, beside DVC's cache.
  checkpoint_dir: null
