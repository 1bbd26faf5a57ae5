UPDATE decisions SET superseded_by = later.decision FROM decisions later WHERE later.supersedes = decisions.decision;

INSERT INTO decision_lines BY NAME SELECT * FROM "decision.decision_lines";

INSERT INTO decision_values BY NAME SELECT * FROM "decision.decision_values";

INSERT INTO decision_trials BY NAME SELECT * FROM "decision.decision_trials";

INSERT INTO lineage BY NAME SELECT * FROM "decision.rests_on";

DELETE FROM decision_outcomes;

-- An alias can have given a line another name since it was decided on.
INSERT INTO decision_outcomes BY NAME
WITH renamed AS (
    SELECT name AS line, min(line) AS today
    FROM (SELECT name, line FROM samples UNION SELECT name, line FROM phenotypes) GROUP BY name
), candidates AS (
    SELECT decision, line AS decided_as, coalesce(lines.line, today) AS line, selected
    FROM decision_lines LEFT JOIN lines USING (line) LEFT JOIN renamed USING (line)
), unseen AS (
    SELECT decision, t.cycle, t.trial, t.trait
    FROM decisions d JOIN cycles own ON own.cycle = d.cycle
    JOIN cycles later ON later.cycle_number >= own.cycle_number
    JOIN trials t ON t.cycle = later.cycle AND t.excluded_reason IS NULL
    WHERE later.cycle_number > own.cycle_number OR (
        (decision, t.trait) IN (SELECT (decision, trait) FROM decision_trials)
        AND (decision, t.cycle, t.trial, t.trait) NOT IN (SELECT (decision, cycle, trial, trait) FROM decision_trials))
), grown AS (
    SELECT u.*, blue, selected, predicted
    FROM unseen u JOIN trial_blues b USING (cycle, trial, trait)
    JOIN candidates c ON c.decision = u.decision AND c.line = b.line
    LEFT JOIN decision_values v ON (v.decision, v.trait, v.line) = (u.decision, u.trait, c.decided_as)
), compared AS (
    SELECT decision, trait, cycle, trial,
        count(*) FILTER (selected) AS n_selected, count(*) FILTER (NOT selected) AS n_rest,
        avg(blue) FILTER (selected) AS selected_mean, avg(blue) FILTER (NOT selected) AS rest_mean,
        selected_mean - rest_mean AS lead_over_rest,
        sqrt((var_pop(blue) FILTER (selected) * n_selected + var_pop(blue) FILTER (NOT selected) * n_rest)
            / nullif(count(*) - 2, 0) * count(*) / nullif(n_selected * n_rest, 0)) AS lead_se,
        avg(predicted) FILTER (selected) - avg(predicted) FILTER (NOT selected) AS predicted_lead
    FROM grown GROUP BY decision, trait, cycle, trial HAVING n_selected > 0
)
SELECT * FROM compared
LEFT JOIN (SELECT cycle, trial, trait, avg(blue) AS check_mean FROM trial_blues WHERE is_check GROUP BY ALL)
USING (cycle, trial, trait) ORDER BY ALL;
