"""What each term of the model is worth without labels: the change in each family's mean score when it is left out."""

from contextlib import nullcontext
from dataclasses import replace
from unittest.mock import patch

import numpy as np
from common import main, markdown
from tasks import CROWDS, JUDGES, KBP, LISTS, MODELS, OTHERS, RULES, SAMPLED, task

from sfvjax.evidence import Pooled, answers, em, fitting, panel

FAMILIES = {"crowds": CROWDS, "language models": MODELS, "judges": JUDGES, "samples": SAMPLED, "rules": RULES}
FAMILIES |= {"ratings as labels": ["emotion", "summeval_ratings"], "others": OTHERS, "lists": list(LISTS), "KBP": KBP}
NEVER, ALWAYS = 1e-6, 1e3  # The least and the greatest value that a prior may have.


def priors(**changes):
    return {"evidence": Pooled(priors=changes)}, nullcontext()


def patched(owner, name, value):
    return {}, patch.object(owner, name, value)


def without_trust(name):
    return patched(fitting, "_TRUST_WEIGHTS", replace(fitting._TRUST_WEIGHTS, **{name: 0}))


def variants():
    return {
        "`confidence_weight`": priors(confidence_weight=0),
        "`pool_confusions`": priors(pool_confusions=0),
        "`sources_for_bias`": priors(sources_for_bias=NEVER),
        "`evident_bias`": priors(evident_bias=ALWAYS),
        "`rule_share`": patched(em._Confusions, "_rule_chance", property(lambda own: 0 * own._cell_answers)),
        "`draw_correlation`": priors(draw_correlation=1),
        "`consistency_power`": priors(consistency_power=0),
        "The pool's confusions": patched(em._Confusions, "_pool_correction", lambda *_: 1),
        "Closedness": patched(answers.Classes, "closedness", property(lambda own: np.ones(len(own.exists)))),
        "Confidences at face value": patched(answers, "_FACE_VALUE_CLAIMS", NEVER),
        "Stated probabilities": patched(answers, "_RATED_SHARE", ALWAYS),
        "Agreement by chance": patched(
            panel, "_class_frequencies", lambda table, classes, used: (np.zeros(used.sum(), int), 0.0)
        ),
        **{f"Trust by {name}": without_trust(name) for name in ("precision", "confidence")},
    }


def family_scores(options):
    return np.array(
        [np.mean([task(n).score(task(n).fuse(**options).values) for n in own]) for own in FAMILIES.values()]
    )


def terms():
    whole, rows = family_scores({}), []
    for name, (options, context) in variants().items():
        with context:
            rows.append((name, *(family_scores(options) - whole).round(3) + 0.0))
    markdown(("Without", *FAMILIES), [("nothing: the score", *whole), *rows])


if __name__ == "__main__":
    main(terms)
