from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("projects", "0005_tiers")]

    operations = [
        migrations.AddField("apikey", "rate_limit", models.IntegerField(null=True, blank=True)),
        migrations.AddField("apikey", "rate_burst", models.IntegerField(null=True, blank=True)),
        migrations.AddField("apikey", "rate_full_ns", models.BigIntegerField(db_default=0)),
    ]
