"""A second trait, and sparse testing (Larkin): python traits_and_sparse_testing.py PROGRAMME TRAIT SECONDARY"""

import sys

import gsplatform as gs

programme, trait, secondary = gs.Programme(sys.argv[1]), sys.argv[2], sys.argv[3]

# A cheap trait helps most when the candidates themselves have been measured for it.
models = {
    "one trait": {"model": "gblup"},
    "two traits, candidates not measured": {"model": "multi-trait"},
    "two traits, candidates measured": {"model": "multi-trait", "measured": True},
    "as a covariate, candidates measured": {"model": "trait-covariates", "measured": True},
}
print(f"Predicting {trait} with the help of {secondary}")
print(programme.validate(trait, models=models, secondary=[secondary], folds=3))

# cv1 hides lines everywhere. cv2 hides them in some environments only, as a sparse trial would.
for scheme, question in [("cv1", "New lines"), ("cv2", "Lines that were grown elsewhere")]:
    print(f"\n{question}")
    print(programme.validate(trait, models=["gblup", "multi-environment"], scheme=scheme, folds=3))
