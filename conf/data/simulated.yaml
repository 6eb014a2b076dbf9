# Seeded claims and gold that resemble a slot filling evaluation. Used when there is no data.path.
entities: 100
teams: 8
seed: 0
