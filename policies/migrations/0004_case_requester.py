from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("policies", "0003_version_text")]

    operations = [
        migrations.AddField(
            model_name="savedcase",
            name="has_requester",
            field=models.BooleanField(db_default=False, default=False),
        ),
    ]
