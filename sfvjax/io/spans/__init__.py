"""Read spans and tags as tools write them.

`forms` hands each input to the module for its form (`brat`, `headerless`, `lists`, or that for any table), and all of
those return a `Table`. `tags` and `offsets` make spans of its rows, and `pieces` and `trimming` mend those.
"""
