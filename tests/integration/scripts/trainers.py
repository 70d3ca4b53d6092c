"""Runs the scenarios of every trainer."""

import accelerate_scenarios  # noqa: F401
import attention_scenarios  # noqa: F401
import lightning_scenarios  # noqa: F401
import transformers_scenarios  # noqa: F401
from scenarios import create_model, run_scenarios

create_model()  # transformers imports a model's modules on first use.
run_scenarios()
