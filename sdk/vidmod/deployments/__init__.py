"""Loading, describing and provisioning deployments, including the shipped presets."""
