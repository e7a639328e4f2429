# The demo's synthetic people. The same settings give the same pictures.
seed: 0
train_identities: 300
test_identities: 150   # never seen in training
distractors: 200       # gallery images of people whom nobody looks for
cameras: 6             # each person passes three of them
images_per_camera: 4   # for a test identity, the first is a query
