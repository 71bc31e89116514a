from tests.integrations.support import scenario_tests

test_model_clients = scenario_tests("frameworks", "model_clients.py")
