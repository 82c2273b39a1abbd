-- Runs once, as the server's files are made. The bridge owns its database, and has no other right.
\getenv password POSTGRES_PASSWORD
CREATE ROLE sidekicks LOGIN PASSWORD :'password';
CREATE DATABASE sidekicks OWNER sidekicks ENCODING 'UTF8' TEMPLATE template0;
-- The image gave the superuser the same password. Without one, it gets in only from inside the pod.
ALTER ROLE CURRENT_USER PASSWORD NULL;
