from tests.integrations.support import scenario_tests

test_crewai = scenario_tests("crewai", "crew_tools.py")
