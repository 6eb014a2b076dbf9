# The ACE 2005 cost model. docs/scoring.md describes it.
_target_: sfvjax.metrics.clusters.ace.AceCosts
type_weights: {PER: 1.0, ORG: 1.0, GPE: 1.0, LOC: 1.0, FAC: 1.0, VEH: 1.0, WEA: 1.0}
class_weights: {SPC: 1.0, GEN: 0.0, USP: 0.0, NEG: 0.0}
mention_weights: {NAM: 1.0, NOM: 0.5, PRO: 0.1}
wrong_type: 0.5
wrong_subtype: 0.9
wrong_class: 0.75
wrong_mention_type: 0.9
wrong_role: 0.9
wrong_style: 0.9
entity_false_alarm: 0.75
mention_false_alarm: 0.75
wrong_coreference: 0.0
min_overlap: 0.3
min_text_match: 0.3
valuation: level
