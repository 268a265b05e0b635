import pytest
from api.test_project import evaluate_in_three_killed_processes


@pytest.mark.slow
def test_processes_evaluate_at_once_on_a_server(project, server):
    project.environment["MLFLOW_TRACKING_URI"] = server.uri
    evaluate_in_three_killed_processes(project)
