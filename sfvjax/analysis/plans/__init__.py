"""Plans: whom to ask next about a slot, and when to stop.

`fitting` makes a `plan` from a pilot of `calls`. A `rehearsal` replays the pilot under the model, the `search` finds
each budget's `policy` from that, and the `frontier` tests all of those on held-out entities.
"""
