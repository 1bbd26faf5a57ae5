INSERT INTO models BY NAME SELECT * EXCLUDE (version), version AS model_version, 'promoted' AS status FROM "models.models";

INSERT INTO model_parameters BY NAME SELECT * EXCLUDE (version) FROM "models.model_parameters";

INSERT INTO environment_predictions BY NAME SELECT * EXCLUDE (version) FROM "predictions.environment_predictions";

INSERT INTO marker_effects BY NAME
SELECT models.cycle, models.trait, marker, effect,
    CASE WHEN m.marker IS NULL THEN 'no calls' ELSE m.excluded_reason END AS excluded_reason
FROM models JOIN (SELECT cycle, marker FROM "genotypes.panel") USING (cycle)
LEFT JOIN "models.markers" m USING (cycle, trait, marker)
JOIN cycles USING (cycle)
ORDER BY cycle_number, models.trait, marker;

INSERT INTO prediction_history BY NAME
SELECT p.*, r.* EXCLUDE (cycle, trait, version, line, snapshot, published_at, is_current)
FROM "issued_predictions.predictions" p JOIN "issued_reliability.reliability" r USING (cycle, trait, version, line)
ORDER BY p.published_at, p.cycle, p.trait, p.line;

INSERT INTO predictions BY NAME
SELECT * EXCLUDE (version, snapshot, published_at, is_current, cycle_number)
FROM prediction_history JOIN cycles USING (cycle) WHERE is_current
ORDER BY cycle_number, trait, line;
