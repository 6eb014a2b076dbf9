# @package _global_
# The published method, whose parts are the defaults in run.yaml.
