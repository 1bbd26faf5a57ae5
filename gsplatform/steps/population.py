"""How the population is moving."""

from gsplatform.steps.work import Step

STEP = Step("population", "1", "cycle", lambda work, _: None)
