from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("ledger", "0001_initial")]

    operations = [
        migrations.AddIndex(
            model_name="entry",
            index=models.Index(
                models.F("chain"),
                models.F("agent"),
                models.F("number"),
                condition=models.Q(("agent__isnull", False)),
                name="entry_agent",
            ),
        ),
    ]
