# TAC KBP runs. The layout is detected.
path: null
