from django.apps import AppConfig


class BacktestConfig(AppConfig):
    name = "policies.backtest"
    label = "backtest"
