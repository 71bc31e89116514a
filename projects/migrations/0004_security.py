from django.db import migrations, models

import projects.models


class Migration(migrations.Migration):
    dependencies = [("projects", "0003_second_admin")]

    operations = [
        # Tokens that exist already get the default lifetime, counted from the upgrade.
        migrations.AddField(
            "personaltoken",
            "expires_at",
            models.DateTimeField(default=projects.models.default_token_expiry),
        ),
        migrations.AddField("personaltoken", "proofs", models.JSONField(blank=True, default=list)),
        migrations.AddField(
            "user", "session_epoch", models.PositiveIntegerField(db_default=0, default=0)
        ),
        migrations.AddField(
            "project", "require_second_factor", models.BooleanField(db_default=False, default=False)
        ),
        migrations.AddField(
            "project", "require_sso", models.BooleanField(db_default=False, default=False)
        ),
        migrations.AddField(
            "project", "forbid_slack_votes", models.BooleanField(db_default=False, default=False)
        ),
        migrations.AddField(
            "project", "forbid_token_votes", models.BooleanField(db_default=False, default=False)
        ),
        migrations.AddField(
            "project", "allow_bulk_approve", models.BooleanField(db_default=False, default=False)
        ),
    ]
