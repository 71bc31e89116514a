from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("ledger", "0002_entry_agent")]

    operations = [
        migrations.AddField("chain", "tally_period", models.IntegerField(null=True)),
        migrations.AddField("chain", "tally", models.BigIntegerField(null=True)),
    ]
