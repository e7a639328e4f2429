"""Orchestration: the Prefect flow, local services and workspaces. Never imports torch."""
