INSERT INTO designs BY NAME SELECT * FROM "design.designs";

INSERT INTO design_lines BY NAME SELECT * FROM "design.design_lines";

INSERT INTO design_curve BY NAME SELECT * FROM "design.design_curve";

INSERT INTO design_validation BY NAME SELECT * FROM "design_validation.design_validation";

INSERT INTO crosses BY NAME SELECT * FROM "crosses.crosses";

INSERT INTO cross_responses BY NAME SELECT * FROM "crosses.cross_responses";

INSERT INTO cross_parents BY NAME SELECT * FROM "crosses.cross_parents";

INSERT INTO cross_frontier BY NAME SELECT * FROM "crosses.cross_frontier";
