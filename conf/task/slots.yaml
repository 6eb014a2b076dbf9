# @package _global_
task: slots
slots: null  # the slots to score: a slot list or query XML
list_slots: []  # the list-valued slots of a gold table
exact: false  # compare values with a gold table as they are written
