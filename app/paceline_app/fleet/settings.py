"""What a project chooses about its workers."""

from pydantic import BaseModel, ConfigDict, Field


class WorkerSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    confirmations: int = Field(2, ge=0, le=5, description="How often a doubtful benchmark is measured again, at most.")
    confirm_seconds: float = Field(100, ge=1, le=86_400, description="The time for one confirmation's pairs.")
    baselines: bool = Field(True, description="Measure a merge base that has no run.")
    bisect_steps: bool = Field(True, description="Trace trunk's regressions to one commit.")
    measure_trunk: bool = Field(False, description="Measure every new trunk commit.")
    measure_pulls: bool = Field(False, description="Measure every new head of a pull request.")
    daily_minutes: float = Field(480, ge=0, le=1e6, description="All workers' time in any 24 hours.")
    job_minutes: float = Field(60, gt=0, le=1440, description="The time for one attempt at a job, with its builds.")
    attempts: int = Field(3, ge=1, le=10, description="How often a job is tried before it stops.")
    lease_seconds: float = Field(30, ge=1, le=3600, description="A worker that is silent for this long is gone.")
