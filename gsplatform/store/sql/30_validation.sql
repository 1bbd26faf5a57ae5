INSERT INTO validation BY NAME SELECT * EXCLUDE (version) FROM "validation.validation";

INSERT INTO forward_predictions BY NAME SELECT * EXCLUDE (version) FROM "validation.forward_predictions";

INSERT INTO validation_scores BY NAME SELECT * FROM "validate.validation_scores";

INSERT INTO validation_folds BY NAME SELECT * FROM "validate.validation_folds";

INSERT INTO validation_comparisons BY NAME SELECT * FROM "validate.validation_comparisons";

INSERT INTO validation_predictions BY NAME SELECT * FROM "validate.validation_predictions";
