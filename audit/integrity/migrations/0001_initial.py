import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True
    dependencies = [("projects", "0001_initial")]
    operations = [
        migrations.CreateModel(
            name="Verification",
            fields=[
                (
                    "project",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="projects.project",
                    ),
                ),
                ("finding", models.TextField(default="")),
                ("wanted", models.BooleanField(default=False)),
                ("heard_at", models.DateTimeField(null=True)),
                ("percent", models.PositiveIntegerField(default=0)),
            ],
        ),
    ]
