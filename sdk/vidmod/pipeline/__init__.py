"""Running a deployment's components on decoded frames."""
