from tests.integrations.support import scenario_tests

test_official_client_and_server = scenario_tests("frameworks", "mcp_proxy.py")
