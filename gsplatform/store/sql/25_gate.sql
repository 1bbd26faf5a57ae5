INSERT INTO gate BY NAME SELECT * EXCLUDE (version) FROM "gate.gate";

INSERT INTO promotions BY NAME SELECT * EXCLUDE (version) FROM "promotion.promotions";

UPDATE models SET status = p.status FROM promotions p WHERE (p.cycle, p.trait) = (models.cycle, models.trait);

INSERT INTO overrulings BY NAME
SELECT o ->> 'action' AS action, o ->> 'cycle' AS cycle, o ->> 'trait' AS trait, o ->> 'trial' AS trial,
    o ->> 'to' AS trained_in, entry ->> 'reason' AS reason, login AS overruled_by, recorded_at AS overruled_at
FROM (SELECT *, entry -> 'overruling' AS o FROM journal WHERE event = 'overruled') ORDER BY entry_number;

-- From here on a quarantined trial is like any other that was set aside.
CREATE TEMP TABLE quarantine AS SELECT cycle, trait, trial, reason FROM gate WHERE quarantined;

INSERT INTO findings BY NAME
SELECT cycle, trait, 'trial' AS kind, trial AS subject, 'excluded' AS severity, 'quarantined' AS topic, reason,
    min(source_file) AS source_file
FROM quarantine JOIN phenotypes USING (cycle, trait, trial) GROUP BY ALL ORDER BY ALL;

INSERT INTO findings BY NAME
SELECT cycle, trait, 'trial' AS kind, trial AS subject, 'warning' AS severity, 'doubtful trial' AS topic, reason
FROM gate WHERE reason LIKE 'doubtful%';

UPDATE trials t SET excluded_reason = 'quarantined: ' || q.reason, connected_set = NULL
FROM quarantine q WHERE (q.cycle, q.trait, q.trial) = (t.cycle, t.trait, t.trial);

UPDATE phenotypes p SET excluded_reason = 'trial set aside: quarantined'
FROM quarantine q WHERE (q.cycle, q.trait, q.trial) = (p.cycle, p.trait, p.trial) AND p.excluded_reason IS NULL;

-- Its names may have been parted from the column that marks the checks, too.
UPDATE lines SET is_check = false
WHERE is_check AND line NOT IN (SELECT line FROM "intake.line_facts" WHERE is_check) AND line NOT IN (
    SELECT line FROM phenotypes ANTI JOIN quarantine USING (cycle, trial) WHERE is_check AND line IS NOT NULL
);

DELETE FROM trial_blues b USING quarantine q WHERE (q.cycle, q.trait, q.trial) = (b.cycle, b.trait, b.trial);

DELETE FROM trial_links l USING quarantine q
WHERE q.trait = l.trait AND (q.cycle, q.trial) IN ((l.cycle, l.trial), (l.other_cycle, l.other_trial));
