# @package _global_
# The command adds this unless it names a loss or weights. Any preset of the user's, even in a file, comes after it.
defaults:
  - override /preset: auto
