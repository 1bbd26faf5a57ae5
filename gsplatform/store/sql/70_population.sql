INSERT INTO cohorts BY NAME SELECT * EXCLUDE (trait, version) FROM "population.cohorts";

INSERT INTO cohort_pairs BY NAME SELECT * EXCLUDE (trait, version) FROM "population.cohort_pairs";

INSERT INTO drift BY NAME SELECT * EXCLUDE (trait, version) FROM "population.drift";

INSERT INTO population_lines BY NAME SELECT * EXCLUDE (trait, version) FROM "population.population_lines";

INSERT INTO principal_components BY NAME SELECT * EXCLUDE (trait, version) FROM "population.principal_components";

INSERT INTO tree BY NAME SELECT * EXCLUDE (trait, version) FROM "population.tree";

INSERT INTO tree_kinship BY NAME SELECT * EXCLUDE (trait, version) FROM "population.tree_kinship";

INSERT INTO ld_decay BY NAME SELECT * EXCLUDE (trait, version) FROM "population.ld_decay";

INSERT INTO parent_contributions BY NAME SELECT * EXCLUDE (trait, version) FROM "population.parent_contributions";

-- The step has no trait of its own, so the stored table names it otherwise.
INSERT INTO cohort_traits BY NAME
SELECT * EXCLUDE (trait, version, of_trait), of_trait AS trait FROM "population.trends";
