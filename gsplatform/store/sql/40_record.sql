INSERT INTO findings BY NAME SELECT * FROM "intake.findings";

INSERT INTO findings BY NAME SELECT * FROM "identity.findings";

INSERT INTO findings BY NAME
SELECT cycle, trait, 'plot' AS kind, coalesce(line, '') AS subject, 'excluded' AS severity,
    split_part(split_part(excluded_reason, ':', 1), ';', 1) AS topic, excluded_reason AS reason, value,
    source_file, source_sheet, source_row
FROM phenotypes WHERE excluded_reason IS NOT NULL;

INSERT INTO findings BY NAME
SELECT 'sample' AS kind, name AS subject, 'excluded' AS severity, split_part(excluded_reason, ':', 1) AS topic,
    excluded_reason AS reason, source_file, source_row
FROM samples WHERE excluded_reason IS NOT NULL;

-- A batch is named by one of its samples, since versions know no file names.
INSERT INTO findings BY NAME
SELECT f.* EXCLUDE (version, cycle, subject, source_file), s.source_file,
    CASE WHEN kind = 'file' THEN s.source_file ELSE subject END AS subject
FROM "genotypes.findings" f SEMI JOIN newest USING (cycle) LEFT JOIN "intake.samples" s ON s.sample_key = f.source_file;

INSERT INTO findings BY NAME SELECT * EXCLUDE (version) FROM "trial_blues.findings";

INSERT INTO findings BY NAME SELECT * EXCLUDE (version) FROM "models.findings";

INSERT INTO findings BY NAME SELECT * EXCLUDE (version) FROM "predictions.findings";

INSERT INTO lineage BY NAME
WITH reads AS (
    SELECT DISTINCT 'phenotypes' AS asset, cycle, trait, source_file FROM phenotypes
    UNION
    SELECT 'genotypes', later.cycle, NULL, source_file
    FROM samples JOIN cycles USING (cycle) JOIN cycles later ON later.cycle_number >= cycles.cycle_number
)
SELECT l.* EXCLUDE (input_version, source_file), sha256 AS input_version, reads.source_file
FROM lineage l
JOIN reads ON l.asset = reads.asset AND l.cycle = reads.cycle AND l.trait IS NOT DISTINCT FROM reads.trait
JOIN files ON files.source_file = reads.source_file
WHERE l.input_version IS NULL;

DELETE FROM lineage WHERE input_version IS NULL;
