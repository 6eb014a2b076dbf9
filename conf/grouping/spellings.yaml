_target_: sfvjax.grouping.Spellings
names: true  # articles, company suffixes, titles and middle initials
aliases: null  # a table of alias,value
key: null  # your own function from a string to its normal form
text: true  # give slots of free text the type text or final
