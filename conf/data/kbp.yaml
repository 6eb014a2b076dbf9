# TAC KBP runs. The layout is detected.
shape: kbp
path: null
