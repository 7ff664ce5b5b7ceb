AWSTemplateFormatVersion: "2010-09-09"
Transform: AWS::Serverless-2016-10-31
Description: Thingstead, a multi-tenant IoT backend on Lambda and DynamoDB

Metadata:
  # W1030 reports that MetricsStreamArn's empty default is no ARN. The rule ExistingTablesNeedStream keeps that
  # default from being used.
  cfn-lint: { config: { ignore_checks: [W1030] } }

Parameters:
  Architecture:
    Type: String
    Default: arm64
    AllowedValues: [arm64, x86_64]
    Description: The functions' CPU architecture. Set it in the global section of samconfig.toml, which both `sam build` and `sam deploy` read.
  TablePrefix:
    Type: String
    Default: iot-
    AllowedPattern: "[A-Za-z0-9_.-]{1,100}"
    Description: The prefix of the tables' names. Each stack in a Region needs its own prefix.
  ExistingTables:
    Type: String
    Default: "false"
    AllowedValues: ["true", "false"]
    Description: If true, the stack creates no tables, and uses the tables that `thingstead init` has prepared.
  MetricsStreamArn:
    Type: String
    Default: ""
    Description: With ExistingTables, the ARN of the metrics table's stream, as `thingstead init` prints it.
  KmsKeyArns:
    Type: String
    Default: ""
    AllowedPattern: "|arn:[a-z-]+:kms:[a-z0-9-]+:[0-9]{12}:key/[a-z0-9-]+(,arn:[a-z-]+:kms:[a-z0-9-]+:[0-9]{12}:key/[a-z0-9-]+)*"
    Description: The customer managed keys that existing tables are encrypted with, as key ARNs with commas between them.
  BillingMode:
    Type: String
    Default: PAY_PER_REQUEST
    AllowedValues: [PAY_PER_REQUEST, PROVISIONED]
  ReadCapacity:
    Type: Number
    Default: 5
    MinValue: 1
    Description: The provisioned read units of each table and index that has no parameter of its own.
  WriteCapacity:
    Type: Number
    Default: 5
    MinValue: 1
    Description: The provisioned write units of each table and index that has no parameter of its own.
  MetricsReadCapacity:
    Type: Number
    Default: 0
    MinValue: 0
    Description: The provisioned read units of the metrics table. 0 means ReadCapacity.
  MetricsWriteCapacity:
    Type: Number
    Default: 0
    MinValue: 0
    Description: The provisioned write units of the metrics table. 0 means WriteCapacity.
  TimeIndexWriteCapacity:
    Type: Number
    Default: 0
    MinValue: 0
    Description: The provisioned write units of the metrics table's index. 0 means the same as the table. Give 1 if no domain has time_index.
  TickWorkers:
    Type: Number
    Default: 2
    MinValue: 1
    MaxValue: 14
    Description: The maximum number of worker invocations that run a minute's jobs. They count against the account's Lambda concurrency.
  PointInTimeRecovery:
    Type: String
    Default: "true"
    AllowedValues: ["true", "false"]
  Console:
    Type: String
    Default: "true"
    AllowedValues: ["true", "false"]
    Description: Whether to deploy the function for the web console and /openapi.json.
  MapTiles:
    Type: String
    Default: ""
    AllowedPattern: '|openstreetmap|https://[A-Za-z0-9.-]+(:[0-9]{1,4})?/(?=.*\{z\})(?=.*\{x\})(?=.*\{y\})([A-Za-z0-9._~/?&=%@:,+-]|\{[zxy]\})+'
    Description: Where the console's maps load their tiles from, as `openstreetmap` or an HTTPS URL with {z}, {x} and {y}. Without it, maps have a plain grid.
  MapAttribution:
    Type: String
    Default: ""
    MaxLength: 300
    Description: The credit that the provider of MapTiles requires, as plain text.
  OidcIssuer:
    Type: String
    Default: ""
    AllowedPattern: "|https://.+"
    Description: An OIDC provider that people can sign in through. It needs OidcClientId.
  OidcClientId:
    Type: String
    Default: ""
  # `sam deploy --guided` accepts no empty answer for a NoEcho parameter, so `none` stands for no value.
  OidcClientSecret:
    Type: String
    Default: none
    MinLength: 1
    NoEcho: true
    Description: The OIDC client's secret, or `none`.
  Alerts:
    Type: String
    Default: "true"
    AllowedValues: ["true", "false"]
    Description: Whether to deploy the function for rules, channels and alerts.
  Portal:
    Type: String
    Default: "true"
    AllowedValues: ["true", "false"]
    Description: Whether to deploy the function for dashboards, share links, the brand and usage.
  SmtpUrl:
    Type: String
    Default: none
    MinLength: 1
    NoEcho: true
    Description: The SMTP server for mail channels, as smtps://USER:PASSWORD@HOST, or `none`. It needs MailFrom.
  MailFrom:
    Type: String
    Default: ""
    Description: The sender's address for mail channels.
  Adapters:
    Type: String
    Default: "true"
    AllowedValues: ["true", "false"]
    Description: Whether to deploy the function for InfluxDB, Grafana, LoRaWAN, ThingsBoard and ThingSpeak clients.
  Mqtt:
    Type: String
    Default: "false"
    AllowedValues: ["true", "false"]
    Description: Whether to create an IoT Core rule and a device policy for MQTT. It needs Adapters.
  MqttRuleName:
    Type: String
    Default: ""
    AllowedPattern: "[A-Za-z0-9_]{0,128}"
    Description: The RULE in the devices' topic $aws/rules/RULE/DOMAIN/THING. The default is the stack's name, with _ for each -.
  DomainName:
    Type: String
    Default: ""
    Description: A host name for the API, such as iot.example.com. It needs CertificateArn.
  CertificateArn:
    Type: String
    Default: ""
    Description: An ACM certificate for DomainName, in this Region.
  CorsOrigins:
    Type: String
    Default: ""
    AllowedPattern: "|\\*|https?://[A-Za-z0-9.:-]+(, ?https?://[A-Za-z0-9.:-]+)*"
    Description: Origins whose pages may call the API, with commas between them, or *.
  ThrottleRate:
    Type: Number
    Default: 500
    MinValue: 1
    Description: The rate limit of each route, in requests a second from all tenants together.
  ThrottleBurst:
    Type: Number
    Default: 1000
    MinValue: 1
  LogRetentionDays:
    Type: Number
    Default: 30
    AllowedValues: [1, 3, 7, 14, 30, 60, 90, 180, 365, 731, 1827, 3653]
  AlarmEmail:
    Type: String
    Default: ""
    Description: An address to send the alarms to.
  LocalEndpoint:
    Type: String
    Default: ""
    Description: Leave this empty on AWS. For `sam local` it is the URL of `thingstead serve --dynamodb-listen`.

Rules:
  DomainNeedsCertificate:
    RuleCondition: !Not [!Equals [!Ref DomainName, ""]]
    Assertions:
      - Assert: !Not [!Equals [!Ref CertificateArn, ""]]
        AssertDescription: DomainName needs CertificateArn.
  ExistingTablesNeedStream:
    RuleCondition: !Equals [!Ref ExistingTables, "true"]
    Assertions:
      - Assert: !Not [!Equals [!Ref MetricsStreamArn, ""]]
        AssertDescription: ExistingTables needs MetricsStreamArn, which `thingstead init` prints.
  OidcNeedsClient:
    RuleCondition: !Not [!Equals [!Ref OidcIssuer, ""]]
    Assertions:
      - Assert: !Not [!Equals [!Ref OidcClientId, ""]]
        AssertDescription: OidcIssuer needs OidcClientId.
  SmtpNeedsSender:
    RuleCondition: !Not [!Equals [!Ref SmtpUrl, none]]
    Assertions:
      - Assert: !Not [!Equals [!Ref MailFrom, ""]]
        AssertDescription: SmtpUrl needs MailFrom. For no mail, give `none`.
  MqttNeedsAdapters:
    RuleCondition: !Equals [!Ref Mqtt, "true"]
    Assertions:
      - Assert: !Equals [!Ref Adapters, "true"]
        AssertDescription: Mqtt needs Adapters.

Conditions:
  CreateTables: !Equals [!Ref ExistingTables, "false"]
  Provisioned: !Equals [!Ref BillingMode, PROVISIONED]
  SharesReadCapacity: !Equals [!Ref MetricsReadCapacity, "0"]
  SharesWriteCapacity: !Equals [!Ref MetricsWriteCapacity, "0"]
  IndexFollowsTable: !Equals [!Ref TimeIndexWriteCapacity, "0"]
  HasKmsKeys: !Not [!Equals [!Ref KmsKeyArns, ""]]
  HasDomain: !And [!Not [!Equals [!Ref DomainName, ""]], !Not [!Equals [!Ref CertificateArn, ""]]]
  HasConsole: !Equals [!Ref Console, "true"]
  HasPortal: !Equals [!Ref Portal, "true"]
  HasAlerts: !Equals [!Ref Alerts, "true"]
  HasAdapters: !Equals [!Ref Adapters, "true"]
  HasMqtt: !And [!Equals [!Ref Adapters, "true"], !Equals [!Ref Mqtt, "true"]]
  HasMqttRuleName: !Not [!Equals [!Ref MqttRuleName, ""]]
  HasOidcSecret: !Not [!Equals [!Ref OidcClientSecret, none]]
  HasSmtp: !Not [!Equals [!Ref SmtpUrl, none]]
  HasAlertsAndSmtp: !And [!Equals [!Ref Alerts, "true"], !Not [!Equals [!Ref SmtpUrl, none]]]
  HasAlarmEmail: !Not [!Equals [!Ref AlarmEmail, ""]]

Globals:
  Function:
    Runtime: provided.al2023
    Handler: bootstrap
    Architectures: [!Ref Architecture]
    MemorySize: 256
    # API Gateway waits 30 seconds. A request starts no DynamoDB call after 23 seconds, and a call times out after 5.
    Timeout: 29
    LoggingConfig: { LogFormat: JSON, ApplicationLogLevel: INFO, SystemLogLevel: WARN }
    Environment:
      Variables:
        THINGSTEAD_TABLE_PREFIX: !Ref TablePrefix
        THINGSTEAD_CORS_ORIGINS: !Ref CorsOrigins
        # Empty means AWS. This is no !If, because `sam local` drops a variable whose !If contains AWS::NoValue.
        AWS_ENDPOINT_URL_DYNAMODB: !Ref LocalEndpoint

Resources:
  # ---- The five resource functions -----------------------------------------------------------------------------------
  # How the routes of all functions work:
  # - A route takes ANY method, so the function answers CORS preflights and wrong methods (405), as `serve` does.
  # - A variable such as {part} matches one segment, and the function answers 404 for a path that it does not have.
  #   Where two routes match, API Gateway takes the more specific: .../{domain}/things wins over .../{domain}/{part}.
  # - No path with a name in it has a greedy {proxy+} route. API Gateway decodes %2F in `rawPath` and cuts it off at
  #   %3F, so `pump%3F2` would name `pump`. crates/web/src/gateway.rs needs one variable per segment to undo that.
  # - ThrottleRate applies to each route, so the paths that devices call have routes of their own.

  UsersFunction:
    Type: AWS::Serverless::Function
    Metadata:
      BuildMethod: rust-cargolambda
      BuildProperties: { Binary: users }
    Properties:
      Description: Users, their tokens, and signing in
      CodeUri: functions/users
      Environment:
        Variables:
          THINGSTEAD_OIDC_ISSUER: !Ref OidcIssuer
          THINGSTEAD_OIDC_CLIENT_ID: !Ref OidcClientId
          THINGSTEAD_OIDC_CLIENT_SECRET_ARN: !If [HasOidcSecret, !Ref OidcSecret, ""]
      LoggingConfig: { LogGroup: !Ref UsersLogs }
      Policies:
        - !Ref AuthorisePolicy
        - Statement:
            - Effect: Allow
              Action: [dynamodb:GetItem, dynamodb:PutItem, dynamodb:Scan, dynamodb:ConditionCheckItem]
              Resource: !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${TablePrefix}users
            - Effect: Allow
              Action: [dynamodb:PutItem, dynamodb:DeleteItem]
              Resource: !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${TablePrefix}tokens
            - Effect: Allow
              Action: [dynamodb:Query, dynamodb:DeleteItem, dynamodb:ConditionCheckItem, dynamodb:GetItem, dynamodb:PutItem]
              Resource: !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${TablePrefix}memberships
            - Effect: Allow
              Action: [dynamodb:Query]
              Resource:
                - !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${TablePrefix}memberships/index/username_index
                - !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${TablePrefix}tokens/index/owner_index
            - Effect: Allow
              Action: [dynamodb:PutItem]
              Resource: !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${TablePrefix}jobs
            - Effect: Allow
              Action: [dynamodb:PutItem, dynamodb:Query]
              Resource: !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${TablePrefix}records
      Events:
        Me: { Type: HttpApi, Properties: { ApiId: !Ref Api, Method: ANY, Path: "/v1/me" } }
        MyToken: { Type: HttpApi, Properties: { ApiId: !Ref Api, Method: ANY, Path: "/v1/me/token" } }
        Users: { Type: HttpApi, Properties: { ApiId: !Ref Api, Method: ANY, Path: "/v1/users" } }
        User: { Type: HttpApi, Properties: { ApiId: !Ref Api, Method: ANY, Path: "/v1/users/{username}" } }
        # {part} is tokens, password, reset-link, identities or restore.
        UserPart: { Type: HttpApi, Properties: { ApiId: !Ref Api, Method: ANY, Path: "/v1/users/{username}/{part}" } }
        Token: { Type: HttpApi, Properties: { ApiId: !Ref Api, Method: ANY, Path: "/v1/users/{username}/tokens/{id}" } }
        # Signing in needs no token, so these routes share their throttle with no other path.
        Sessions: { Type: HttpApi, Properties: { ApiId: !Ref Api, Method: ANY, Path: "/v1/sessions" } }
        SignInOptions: { Type: HttpApi, Properties: { ApiId: !Ref Api, Method: ANY, Path: "/v1/sessions/options" } }

  DomainsFunction:
    Type: AWS::Serverless::Function
    Metadata:
      BuildMethod: rust-cargolambda
      BuildProperties: { Binary: domains }
    Properties:
      Description: Domains, their keys and their audit logs
      CodeUri: functions/domains
      LoggingConfig: { LogGroup: !Ref DomainsLogs }
      Policies:
        - !Ref AuthorisePolicy
        - Statement:
            - Effect: Allow
              Action: [dynamodb:GetItem, dynamodb:PutItem, dynamodb:Scan]
              Resource: !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${TablePrefix}domains
            - Effect: Allow
              Action: [dynamodb:GetItem, dynamodb:UpdateItem]
              Resource: !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${TablePrefix}users
            - Effect: Allow
              Action: [dynamodb:GetItem, dynamodb:PutItem]
              Resource: !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${TablePrefix}memberships
            - Effect: Allow
              Action: [dynamodb:PutItem, dynamodb:DeleteItem]
              Resource: !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${TablePrefix}tokens
            - Effect: Allow
              Action: [dynamodb:Query]
              Resource:
                - !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${TablePrefix}memberships/index/username_index
                - !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${TablePrefix}tokens/index/owner_index
            - Effect: Allow
              Action: [dynamodb:PutItem]
              Resource: !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${TablePrefix}jobs
            - Effect: Allow
              Action: [dynamodb:PutItem, dynamodb:DeleteItem, dynamodb:Query]
              Resource: !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${TablePrefix}records
      Events:
        Domains: { Type: HttpApi, Properties: { ApiId: !Ref Api, Method: ANY, Path: "/v1/domains" } }
        Domain: { Type: HttpApi, Properties: { ApiId: !Ref Api, Method: ANY, Path: "/v1/domains/{domain}" } }
        # These two routes take every path of their length below a domain that no other function's route names.
        DomainPart: { Type: HttpApi, Properties: { ApiId: !Ref Api, Method: ANY, Path: "/v1/domains/{domain}/{part}" } }
        DomainItem: { Type: HttpApi, Properties: { ApiId: !Ref Api, Method: ANY, Path: "/v1/domains/{domain}/{part}/{id}" } }
        Takeover: { Type: HttpApi, Properties: { ApiId: !Ref Api, Method: ANY, Path: "/v1/domains/{domain}/keys/{id}/takeover" } }

  MembershipsFunction:
    Type: AWS::Serverless::Function
    Metadata:
      BuildMethod: rust-cargolambda
      BuildProperties: { Binary: memberships }
    Properties:
      Description: Who has which role in which domain
      CodeUri: functions/memberships
      LoggingConfig: { LogGroup: !Ref MembershipsLogs }
      Policies:
        - !Ref AuthorisePolicy
        - Statement:
            - Effect: Allow
              Action: [dynamodb:GetItem, dynamodb:PutItem, dynamodb:DeleteItem, dynamodb:Query, dynamodb:ConditionCheckItem]
              Resource: !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${TablePrefix}memberships
            - Effect: Allow
              Action: [dynamodb:Query]
              Resource: !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${TablePrefix}memberships/index/username_index
            - Effect: Allow
              Action: [dynamodb:GetItem, dynamodb:UpdateItem, dynamodb:PutItem]
              Resource: !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${TablePrefix}users
            - Effect: Allow
              Action: [dynamodb:PutItem, dynamodb:Query]
              Resource: !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${TablePrefix}records
            - Effect: Allow
              Action: [dynamodb:PutItem, dynamodb:DeleteItem]
              Resource: !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${TablePrefix}tokens
            - Effect: Allow
              Action: [dynamodb:Query]
              Resource: !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${TablePrefix}tokens/index/owner_index
      Events:
        Members: { Type: HttpApi, Properties: { ApiId: !Ref Api, Method: ANY, Path: "/v1/domains/{domain}/memberships" } }
        Member: { Type: HttpApi, Properties: { ApiId: !Ref Api, Method: ANY, Path: "/v1/domains/{domain}/memberships/{username}" } }
        People: { Type: HttpApi, Properties: { ApiId: !Ref Api, Method: ANY, Path: "/v1/domains/{domain}/people" } }
        OfUser: { Type: HttpApi, Properties: { ApiId: !Ref Api, Method: ANY, Path: "/v1/users/{username}/memberships" } }
        Invitations: { Type: HttpApi, Properties: { ApiId: !Ref Api, Method: ANY, Path: "/v1/domains/{domain}/invitations" } }
        Invitation: { Type: HttpApi, Properties: { ApiId: !Ref Api, Method: ANY, Path: "/v1/domains/{domain}/invitations/{id}" } }
        # {part} is preview or accept.
        InvitationLink: { Type: HttpApi, Properties: { ApiId: !Ref Api, Method: ANY, Path: "/v1/invitations/{part}" } }

  ThingsFunction:
    Type: AWS::Serverless::Function
    Metadata:
      BuildMethod: rust-cargolambda
      BuildProperties: { Binary: things }
    Properties:
      Description: Things, their keys and their state
      CodeUri: functions/things
      LoggingConfig: { LogGroup: !Ref ThingsLogs }
      Policies:
        - !Ref AuthorisePolicy
        - Statement:
            - Effect: Allow
              Action: [dynamodb:GetItem, dynamodb:PutItem, dynamodb:Query, dynamodb:ConditionCheckItem]
              Resource: !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${TablePrefix}things
            - Effect: Allow
              Action: [dynamodb:PutItem, dynamodb:DeleteItem]
              Resource: !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${TablePrefix}tokens
            # For the time at which each thing was last seen, and the checks before a thing is absorbed or moved.
            - Effect: Allow
              Action: [dynamodb:Query]
              Resource:
                - !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${TablePrefix}metrics
                - !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${TablePrefix}digests
            - Effect: Allow
              Action: [dynamodb:Query]
              Resource: !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${TablePrefix}tokens/index/owner_index
            - Effect: Allow
              Action: [dynamodb:PutItem]
              Resource: !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${TablePrefix}jobs
            - Effect: Allow
              Action: [dynamodb:BatchGetItem, dynamodb:GetItem, dynamodb:PutItem, dynamodb:DeleteItem, dynamodb:Query, dynamodb:ConditionCheckItem]
              Resource: !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${TablePrefix}records
            # For the version of the profiles, and the mark that the domain has aliases.
            - Effect: Allow
              Action: [dynamodb:UpdateItem]
              Resource: !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${TablePrefix}domains
      Events:
        Things: { Type: HttpApi, Properties: { ApiId: !Ref Api, Method: ANY, Path: "/v1/domains/{domain}/things" } }
        Thing: { Type: HttpApi, Properties: { ApiId: !Ref Api, Method: ANY, Path: "/v1/domains/{domain}/things/{thing}" } }
        # {part} is keys, certificates, fields, absorb, rename, move or transfer.
        ThingPart: { Type: HttpApi, Properties: { ApiId: !Ref Api, Method: ANY, Path: "/v1/domains/{domain}/things/{thing}/{part}" } }
        Key: { Type: HttpApi, Properties: { ApiId: !Ref Api, Method: ANY, Path: "/v1/domains/{domain}/things/{thing}/keys/{id}" } }
        # Devices poll their state, so this route has a throttle of its own.
        State: { Type: HttpApi, Properties: { ApiId: !Ref Api, Method: ANY, Path: "/v1/domains/{domain}/things/{thing}/state" } }
        Fields: { Type: HttpApi, Properties: { ApiId: !Ref Api, Method: ANY, Path: "/v1/domains/{domain}/fields" } }
        Profiles: { Type: HttpApi, Properties: { ApiId: !Ref Api, Method: ANY, Path: "/v1/domains/{domain}/profiles" } }
        Profile: { Type: HttpApi, Properties: { ApiId: !Ref Api, Method: ANY, Path: "/v1/domains/{domain}/profiles/{name}" } }
        RestoreThings: { Type: HttpApi, Properties: { ApiId: !Ref Api, Method: ANY, Path: "/v1/domains/{domain}/restore/things" } }
        LastSeen: { Type: HttpApi, Properties: { ApiId: !Ref Api, Method: ANY, Path: "/v1/domains/{domain}/last-seen" } }
        PausedThings: { Type: HttpApi, Properties: { ApiId: !Ref Api, Method: ANY, Path: "/v1/domains/{domain}/notices/paused" } }

  MetricsFunction:
    Type: AWS::Serverless::Function
    Metadata:
      BuildMethod: rust-cargolambda
      BuildProperties: { Binary: metrics }
    Properties:
      Description: Readings in and out
      CodeUri: functions/metrics
      # Enough for the largest request, 16 MiB of JSON. Lambda also allots CPU in proportion to memory.
      MemorySize: 1024
      LoggingConfig: { LogGroup: !Ref MetricsLogs }
      Policies:
        - !Ref AuthorisePolicy
        - Statement:
            - Effect: Allow
              Action: [dynamodb:UpdateItem, dynamodb:PutItem, dynamodb:DeleteItem, dynamodb:BatchWriteItem, dynamodb:Query]
              Resource: !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${TablePrefix}metrics
            - Effect: Allow
              Action: [dynamodb:GetItem, dynamodb:PutItem, dynamodb:Query]
              Resource: !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${TablePrefix}things
            - Effect: Allow
              Action: [dynamodb:Query]
              Resource: !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${TablePrefix}metrics/index/timestamp_index
            - Effect: Allow
              Action: [dynamodb:BatchGetItem, dynamodb:Query, dynamodb:PutItem, dynamodb:BatchWriteItem]
              Resource: !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${TablePrefix}digests
            - Effect: Allow
              Action: [dynamodb:GetItem, dynamodb:PutItem]
              Resource: !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${TablePrefix}jobs
            - Effect: Allow
              Action: [dynamodb:BatchGetItem, dynamodb:PutItem, dynamodb:Query, dynamodb:ConditionCheckItem]
              Resource: !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${TablePrefix}records
      Events:
        ThingMetrics: { Type: HttpApi, Properties: { ApiId: !Ref Api, Method: ANY, Path: "/v1/domains/{domain}/things/{thing}/metrics" } }
        # {part} is latest, aggregate, raw or rebuild.
        ThingMetricsPart: { Type: HttpApi, Properties: { ApiId: !Ref Api, Method: ANY, Path: "/v1/domains/{domain}/things/{thing}/metrics/{part}" } }
        DomainMetrics: { Type: HttpApi, Properties: { ApiId: !Ref Api, Method: ANY, Path: "/v1/domains/{domain}/metrics" } }
        # {part} is latest or aggregate.
        DomainMetricsPart: { Type: HttpApi, Properties: { ApiId: !Ref Api, Method: ANY, Path: "/v1/domains/{domain}/metrics/{part}" } }
        RestoreMetrics: { Type: HttpApi, Properties: { ApiId: !Ref Api, Method: ANY, Path: "/v1/domains/{domain}/restore/metrics" } }
        Health: { Type: HttpApi, Properties: { ApiId: !Ref Api, Method: ANY, Path: "/health" } }

  # ---- The five resource tables --------------------------------------------------------------------------------------
  # shared/src/schema.rs declares the same tables, and a test fails if the two files differ.

  UsersTable:
    Type: AWS::DynamoDB::Table
    Condition: CreateTables
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      TableName: !Sub ${TablePrefix}users
      AttributeDefinitions:
        - { AttributeName: username, AttributeType: S }
      KeySchema:
        - { AttributeName: username, KeyType: HASH }
      BillingMode: !Ref BillingMode
      ProvisionedThroughput: !If
        - Provisioned
        - { ReadCapacityUnits: !Ref ReadCapacity, WriteCapacityUnits: !Ref WriteCapacity }
        - !Ref AWS::NoValue
      PointInTimeRecoverySpecification: { PointInTimeRecoveryEnabled: !Ref PointInTimeRecovery }
      Tags: [{ Key: "thingstead:stack", Value: !Ref AWS::StackName }]

  DomainsTable:
    Type: AWS::DynamoDB::Table
    Condition: CreateTables
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      TableName: !Sub ${TablePrefix}domains
      AttributeDefinitions:
        - { AttributeName: domain, AttributeType: S }
      KeySchema:
        - { AttributeName: domain, KeyType: HASH }
      BillingMode: !Ref BillingMode
      ProvisionedThroughput: !If
        - Provisioned
        - { ReadCapacityUnits: !Ref ReadCapacity, WriteCapacityUnits: !Ref WriteCapacity }
        - !Ref AWS::NoValue
      PointInTimeRecoverySpecification: { PointInTimeRecoveryEnabled: !Ref PointInTimeRecovery }
      Tags: [{ Key: "thingstead:stack", Value: !Ref AWS::StackName }]

  MembershipsTable:
    Type: AWS::DynamoDB::Table
    Condition: CreateTables
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      TableName: !Sub ${TablePrefix}memberships
      AttributeDefinitions:
        - { AttributeName: domain, AttributeType: S }
        - { AttributeName: username, AttributeType: S }
      KeySchema:
        - { AttributeName: domain, KeyType: HASH }
        - { AttributeName: username, KeyType: RANGE }
      GlobalSecondaryIndexes:
        - IndexName: username_index
          KeySchema:
            - { AttributeName: username, KeyType: HASH }
            - { AttributeName: domain, KeyType: RANGE }
          Projection: { ProjectionType: ALL }
          ProvisionedThroughput: !If
            - Provisioned
            - { ReadCapacityUnits: !Ref ReadCapacity, WriteCapacityUnits: !Ref WriteCapacity }
            - !Ref AWS::NoValue
      BillingMode: !Ref BillingMode
      ProvisionedThroughput: !If
        - Provisioned
        - { ReadCapacityUnits: !Ref ReadCapacity, WriteCapacityUnits: !Ref WriteCapacity }
        - !Ref AWS::NoValue
      PointInTimeRecoverySpecification: { PointInTimeRecoveryEnabled: !Ref PointInTimeRecovery }
      Tags: [{ Key: "thingstead:stack", Value: !Ref AWS::StackName }]

  ThingsTable:
    Type: AWS::DynamoDB::Table
    Condition: CreateTables
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      TableName: !Sub ${TablePrefix}things
      AttributeDefinitions:
        - { AttributeName: domain, AttributeType: S }
        - { AttributeName: thing, AttributeType: S }
      KeySchema:
        - { AttributeName: domain, KeyType: HASH }
        - { AttributeName: thing, KeyType: RANGE }
      BillingMode: !Ref BillingMode
      ProvisionedThroughput: !If
        - Provisioned
        - { ReadCapacityUnits: !Ref ReadCapacity, WriteCapacityUnits: !Ref WriteCapacity }
        - !Ref AWS::NoValue
      PointInTimeRecoverySpecification: { PointInTimeRecoveryEnabled: !Ref PointInTimeRecovery }
      Tags: [{ Key: "thingstead:stack", Value: !Ref AWS::StackName }]

  MetricsTable:
    Type: AWS::DynamoDB::Table
    Condition: CreateTables
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      TableName: !Sub ${TablePrefix}metrics
      AttributeDefinitions:
        - { AttributeName: domain.thing, AttributeType: S }
        - { AttributeName: timestamp, AttributeType: S }
        - { AttributeName: $slot, AttributeType: S }
      KeySchema:
        - { AttributeName: domain.thing, KeyType: HASH }
        - { AttributeName: timestamp, KeyType: RANGE }
      GlobalSecondaryIndexes:
        # A sparse index: only the rows of domains with `time_index` are in it, and each costs a second write.
        - IndexName: timestamp_index
          KeySchema:
            - { AttributeName: $slot, KeyType: HASH }
            - { AttributeName: timestamp, KeyType: RANGE }
          Projection: { ProjectionType: ALL }
          ProvisionedThroughput: !If
            - Provisioned
            - ReadCapacityUnits: !Ref ReadCapacity
              # A throttled index throttles its table, so by default the index has the table's write capacity.
              WriteCapacityUnits: !If
                - IndexFollowsTable
                - !If [SharesWriteCapacity, !Ref WriteCapacity, !Ref MetricsWriteCapacity]
                - !Ref TimeIndexWriteCapacity
            - !Ref AWS::NoValue
      StreamSpecification: { StreamViewType: NEW_IMAGE }
      TimeToLiveSpecification: { AttributeName: $expires, Enabled: true }
      BillingMode: !Ref BillingMode
      ProvisionedThroughput: !If
        - Provisioned
        - ReadCapacityUnits: !If [SharesReadCapacity, !Ref ReadCapacity, !Ref MetricsReadCapacity]
          WriteCapacityUnits: !If [SharesWriteCapacity, !Ref WriteCapacity, !Ref MetricsWriteCapacity]
        - !Ref AWS::NoValue
      PointInTimeRecoverySpecification: { PointInTimeRecoveryEnabled: !Ref PointInTimeRecovery }
      Tags: [{ Key: "thingstead:stack", Value: !Ref AWS::StackName }]

  # ---- The HTTP API --------------------------------------------------------------------------------------------------

  Api:
    Type: AWS::Serverless::HttpApi
    Properties:
      # The stage is $default, because any other stage would put its name in front of every path.
      DefaultRouteSettings:
        ThrottlingRateLimit: !Ref ThrottleRate
        ThrottlingBurstLimit: !Ref ThrottleBurst

  ApiDomain:
    Type: AWS::ApiGatewayV2::DomainName
    Condition: HasDomain
    Properties:
      DomainName: !Ref DomainName
      DomainNameConfigurations:
        - { CertificateArn: !Ref CertificateArn, EndpointType: REGIONAL, SecurityPolicy: TLS_1_2 }

  ApiMapping:
    Type: AWS::ApiGatewayV2::ApiMapping
    Condition: HasDomain
    Properties:
      ApiId: !Ref Api
      DomainName: !Ref ApiDomain
      Stage: !Ref Api.Stage

  # ---- Policies that several functions share -------------------------------------------------------------------------

  # Every function that checks tokens has this policy.
  AuthorisePolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: Checks a request's token, and notes the day of its use
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: [dynamodb:BatchGetItem]
            Resource:
              - !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${TablePrefix}tokens
              - !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${TablePrefix}users
              - !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${TablePrefix}domains
              - !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${TablePrefix}memberships
              - !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${TablePrefix}things
          - Effect: Allow
            Action: [dynamodb:UpdateItem]
            Resource: !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${TablePrefix}tokens

  # DynamoDB decrypts a table's key with the permissions of the caller, so each function needs kms:Decrypt.
  TableKeysPolicy:
    Type: AWS::IAM::ManagedPolicy
    Condition: HasKmsKeys
    Properties:
      Description: Lets DynamoDB use the tables' KMS keys for the functions
      Roles:
        - !Ref UsersFunctionRole
        - !Ref DomainsFunctionRole
        - !Ref MembershipsFunctionRole
        - !Ref ThingsFunctionRole
        - !Ref MetricsFunctionRole
        - !If [HasAlerts, !Ref AlertsFunctionRole, !Ref AWS::NoValue]
        - !If [HasPortal, !Ref PortalFunctionRole, !Ref AWS::NoValue]
        - !If [HasAdapters, !Ref AdaptersFunctionRole, !Ref AWS::NoValue]
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: [kms:Decrypt]
            Resource: { Fn::Split: [",", !Ref KmsKeyArns] }
            Condition: { StringLike: { "kms:ViaService": dynamodb.* } }

  # ---- Supporting tables ---------------------------------------------------------------------------------------------

  TokensTable:
    Type: AWS::DynamoDB::Table
    Condition: CreateTables
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      TableName: !Sub ${TablePrefix}tokens
      AttributeDefinitions:
        - { AttributeName: id, AttributeType: S }
        - { AttributeName: owner, AttributeType: S }
      KeySchema:
        - { AttributeName: id, KeyType: HASH }
      GlobalSecondaryIndexes:
        - IndexName: owner_index
          KeySchema:
            - { AttributeName: owner, KeyType: HASH }
            - { AttributeName: id, KeyType: RANGE }
          Projection: { ProjectionType: ALL }
          ProvisionedThroughput: !If
            - Provisioned
            - { ReadCapacityUnits: !Ref ReadCapacity, WriteCapacityUnits: !Ref WriteCapacity }
            - !Ref AWS::NoValue
      TimeToLiveSpecification: { AttributeName: $expires, Enabled: true }
      BillingMode: !Ref BillingMode
      ProvisionedThroughput: !If
        - Provisioned
        - { ReadCapacityUnits: !Ref ReadCapacity, WriteCapacityUnits: !Ref WriteCapacity }
        - !Ref AWS::NoValue
      PointInTimeRecoverySpecification: { PointInTimeRecoveryEnabled: !Ref PointInTimeRecovery }
      Tags: [{ Key: "thingstead:stack", Value: !Ref AWS::StackName }]

  # Digests can be rebuilt from the metrics table, so this table has no backups.
  DigestsTable:
    Type: AWS::DynamoDB::Table
    Condition: CreateTables
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      TableName: !Sub ${TablePrefix}digests
      AttributeDefinitions:
        - { AttributeName: domain.thing, AttributeType: S }
        - { AttributeName: digest, AttributeType: S }
      KeySchema:
        - { AttributeName: domain.thing, KeyType: HASH }
        - { AttributeName: digest, KeyType: RANGE }
      TimeToLiveSpecification: { AttributeName: $expires, Enabled: true }
      BillingMode: !Ref BillingMode
      ProvisionedThroughput: !If
        - Provisioned
        - { ReadCapacityUnits: !Ref ReadCapacity, WriteCapacityUnits: !Ref WriteCapacity }
        - !Ref AWS::NoValue
      Tags: [{ Key: "thingstead:stack", Value: !Ref AWS::StackName }]

  JobsTable:
    Type: AWS::DynamoDB::Table
    Condition: CreateTables
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      TableName: !Sub ${TablePrefix}jobs
      AttributeDefinitions:
        - { AttributeName: job, AttributeType: S }
        - { AttributeName: shard, AttributeType: S }
        - { AttributeName: due, AttributeType: S }
      KeySchema:
        - { AttributeName: job, KeyType: HASH }
      GlobalSecondaryIndexes:
        - IndexName: due_index
          KeySchema:
            - { AttributeName: shard, KeyType: HASH }
            - { AttributeName: due, KeyType: RANGE }
          Projection: { ProjectionType: KEYS_ONLY }
          ProvisionedThroughput: !If
            - Provisioned
            - { ReadCapacityUnits: !Ref ReadCapacity, WriteCapacityUnits: !Ref WriteCapacity }
            - !Ref AWS::NoValue
      BillingMode: !Ref BillingMode
      ProvisionedThroughput: !If
        - Provisioned
        - { ReadCapacityUnits: !Ref ReadCapacity, WriteCapacityUnits: !Ref WriteCapacity }
        - !Ref AWS::NoValue
      PointInTimeRecoverySpecification: { PointInTimeRecoveryEnabled: !Ref PointInTimeRecovery }
      Tags: [{ Key: "thingstead:stack", Value: !Ref AWS::StackName }]

  RecordsTable:
    Type: AWS::DynamoDB::Table
    Condition: CreateTables
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      TableName: !Sub ${TablePrefix}records
      AttributeDefinitions:
        - { AttributeName: domain, AttributeType: S }
        - { AttributeName: record, AttributeType: S }
      KeySchema:
        - { AttributeName: domain, KeyType: HASH }
        - { AttributeName: record, KeyType: RANGE }
      TimeToLiveSpecification: { AttributeName: $expires, Enabled: true }
      BillingMode: !Ref BillingMode
      ProvisionedThroughput: !If
        - Provisioned
        - { ReadCapacityUnits: !Ref ReadCapacity, WriteCapacityUnits: !Ref WriteCapacity }
        - !Ref AWS::NoValue
      PointInTimeRecoverySpecification: { PointInTimeRecoveryEnabled: !Ref PointInTimeRecovery }
      Tags: [{ Key: "thingstead:stack", Value: !Ref AWS::StackName }]

  # ---- The worker ----------------------------------------------------------------------------------------------------
  # It follows the metrics table's stream, and runs due jobs once a minute (the tick).

  WorkerFunction:
    Type: AWS::Serverless::Function
    Metadata:
      BuildMethod: rust-cargolambda
      BuildProperties: { Binary: worker }
    Properties:
      Description: Day blocks, latest values, alerts and deferred work
      CodeUri: functions/support/worker
      # Enough to pack eight of the largest day blocks at once.
      MemorySize: 512
      # Shorter than a job's lease of 2 minutes, so that no job runs twice at the same time.
      Timeout: 60
      EventInvokeConfig: { MaximumRetryAttempts: 0, MaximumEventAgeInSeconds: 60 }
      Environment:
        Variables:
          THINGSTEAD_SMTP_URL_ARN: !If [HasSmtp, !Ref SmtpUrlSecret, ""]
          THINGSTEAD_MAIL_FROM: !Ref MailFrom
          THINGSTEAD_TICK_WORKERS: !Ref TickWorkers
          # For the links in notifications. The worker has no route, so naming the API here makes no circular dependency.
          THINGSTEAD_PUBLIC_URL: !If
            - HasConsole
            - !If [HasDomain, !Sub "https://${DomainName}", !Sub "https://${Api}.execute-api.${AWS::Region}.${AWS::URLSuffix}"]
            - ""
      LoggingConfig: { LogGroup: !Ref WorkerLogs }
      Policies:
        - Statement:
            - Effect: Allow
              Action: [dynamodb:GetItem, dynamodb:PutItem, dynamodb:UpdateItem, dynamodb:DeleteItem]
              Resource: !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${TablePrefix}jobs
            - Effect: Allow
              Action: [dynamodb:GetItem, dynamodb:DeleteItem, dynamodb:BatchGetItem, dynamodb:Scan]
              Resource: !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${TablePrefix}users
            - Effect: Allow
              Action: [dynamodb:GetItem, dynamodb:BatchGetItem, dynamodb:UpdateItem, dynamodb:DeleteItem, dynamodb:ConditionCheckItem]
              Resource: !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${TablePrefix}domains
            - Effect: Allow
              Action: [dynamodb:GetItem, dynamodb:BatchGetItem, dynamodb:PutItem, dynamodb:DeleteItem, dynamodb:Query, dynamodb:Scan, dynamodb:ConditionCheckItem]
              Resource: !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${TablePrefix}things
            - Effect: Allow
              Action: [dynamodb:Query, dynamodb:BatchWriteItem, dynamodb:BatchGetItem, dynamodb:DeleteItem]
              Resource: !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${TablePrefix}memberships
            - Effect: Allow
              Action: [dynamodb:Query, dynamodb:UpdateItem, dynamodb:BatchWriteItem]
              Resource: !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${TablePrefix}metrics
            - Effect: Allow
              Action: [dynamodb:BatchGetItem, dynamodb:Query, dynamodb:PutItem, dynamodb:UpdateItem, dynamodb:BatchWriteItem]
              Resource: !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${TablePrefix}digests
            - Effect: Allow
              Action: [dynamodb:BatchWriteItem, dynamodb:BatchGetItem, dynamodb:UpdateItem]
              Resource: !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${TablePrefix}tokens
            - Effect: Allow
              Action: [dynamodb:Query]
              Resource:
                - !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${TablePrefix}jobs/index/due_index
                - !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${TablePrefix}memberships/index/username_index
                - !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${TablePrefix}tokens/index/owner_index
            - Effect: Allow
              Action: [dynamodb:Query, dynamodb:BatchWriteItem, dynamodb:BatchGetItem, dynamodb:PutItem, dynamodb:UpdateItem, dynamodb:DeleteItem]
              Resource: !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${TablePrefix}records
      Events:
        Tick:
          Type: ScheduleV2
          Properties:
            ScheduleExpression: rate(1 minute)
            RetryPolicy: { MaximumRetryAttempts: 0 }
            # Otherwise SAM gives the schedule the same name in every stack, and a second stack fails.
            OmitName: true

  # Declared by hand, because SAM's DynamoDB event cannot choose between two streams.
  WorkerStream:
    Type: AWS::Lambda::EventSourceMapping
    DependsOn: WorkerStreamPolicy
    Properties:
      FunctionName: !Ref WorkerFunction
      EventSourceArn: !If [CreateTables, !GetAtt MetricsTable.StreamArn, !Ref MetricsStreamArn]
      StartingPosition: TRIM_HORIZON
      BatchSize: 1000
      MaximumBatchingWindowInSeconds: 5
      FunctionResponseTypes: [ReportBatchItemFailures]
      BisectBatchOnFunctionError: true
      MaximumRetryAttempts: 100
      DestinationConfig:
        OnFailure: { Destination: !GetAtt StreamFailures.Arn }

  # Lambda reads the stream with the worker's role. The worker's own code makes none of these calls.
  WorkerStreamPolicy:
    Type: AWS::IAM::RolePolicy
    Properties:
      RoleName: !Ref WorkerFunctionRole
      PolicyName: stream
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: [dynamodb:DescribeStream, dynamodb:GetRecords, dynamodb:GetShardIterator]
            Resource: !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${TablePrefix}metrics/stream/*
          - Effect: Allow
            # IAM cannot restrict this action to one resource.
            Action: [dynamodb:ListStreams]
            Resource: "*"
          - Effect: Allow
            Action: [sqs:SendMessage]
            Resource: !GetAtt StreamFailures.Arn
          # Not in TableKeysPolicy, because the worker needs this permission before Lambda first reads the stream.
          - !If
            - HasKmsKeys
            - Effect: Allow
              Action: [kms:Decrypt]
              Resource: { Fn::Split: [",", !Ref KmsKeyArns] }
              Condition: { StringLike: { "kms:ViaService": dynamodb.* } }
            - !Ref AWS::NoValue

  # A tick that falls behind invokes the worker again, to run some shards of the job queue in parallel.
  WorkerRelayPolicy:
    Type: AWS::IAM::RolePolicy
    Properties:
      RoleName: !Ref WorkerFunctionRole
      PolicyName: relay
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: [lambda:InvokeFunction]
            Resource: !GetAtt WorkerFunction.Arn

  # Lambda records here each batch of stream records that it has given up on.
  StreamFailures:
    Type: AWS::SQS::Queue
    Properties: { MessageRetentionPeriod: 1209600, SqsManagedSseEnabled: true }

  # ---- Optional functions --------------------------------------------------------------------------------------------

  AlertsFunction:
    Type: AWS::Serverless::Function
    Condition: HasAlerts
    Metadata:
      BuildMethod: rust-cargolambda
      BuildProperties: { Binary: alerts }
    Properties:
      Description: Rules, channels and alerts
      CodeUri: functions/support/alerts
      Environment:
        Variables:
          THINGSTEAD_SMTP_URL_ARN: !If [HasSmtp, !Ref SmtpUrlSecret, ""]
          THINGSTEAD_MAIL_FROM: !Ref MailFrom
      LoggingConfig: { LogGroup: !Ref AlertsLogs }
      Policies:
        - !Ref AuthorisePolicy
        - Statement:
            - Effect: Allow
              Action: [dynamodb:BatchGetItem, dynamodb:Query, dynamodb:PutItem, dynamodb:DeleteItem]
              Resource: !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${TablePrefix}records
            - Effect: Allow
              Action: [dynamodb:UpdateItem, dynamodb:Scan]
              Resource: !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${TablePrefix}domains
            - Effect: Allow
              Action: [dynamodb:PutItem]
              Resource: !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${TablePrefix}jobs
            - Effect: Allow
              Action: [dynamodb:Query]
              Resource: !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${TablePrefix}memberships/index/username_index
            # To find the members who have the roles of a mail channel.
            - Effect: Allow
              Action: [dynamodb:Query]
              Resource: !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${TablePrefix}memberships
            # To find the rules that cover the things of a scope.
            - Effect: Allow
              Action: [dynamodb:Query]
              Resource: !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${TablePrefix}things
            # To preview a rule, and to warn of a rule whose things lack its field.
            - Effect: Allow
              Action: [dynamodb:Query]
              Resource: !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${TablePrefix}digests
            - Effect: Allow
              Action: [dynamodb:Query]
              Resource: !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${TablePrefix}metrics
      Events:
        # A wider route here would be the same as DomainPart or DomainItem of the domains function.
        Rules: { Type: HttpApi, Properties: { ApiId: !Ref Api, Method: ANY, Path: "/v1/domains/{domain}/rules" } }
        Rule: { Type: HttpApi, Properties: { ApiId: !Ref Api, Method: ANY, Path: "/v1/domains/{domain}/rules/{name}" } }
        Preview: { Type: HttpApi, Properties: { ApiId: !Ref Api, Method: ANY, Path: "/v1/domains/{domain}/rule-preview" } }
        Channels: { Type: HttpApi, Properties: { ApiId: !Ref Api, Method: ANY, Path: "/v1/domains/{domain}/channels" } }
        Channel: { Type: HttpApi, Properties: { ApiId: !Ref Api, Method: ANY, Path: "/v1/domains/{domain}/channels/{name}" } }
        Test: { Type: HttpApi, Properties: { ApiId: !Ref Api, Method: ANY, Path: "/v1/domains/{domain}/channels/{name}/test" } }
        Alerts: { Type: HttpApi, Properties: { ApiId: !Ref Api, Method: ANY, Path: "/v1/domains/{domain}/alerts" } }
        Alert: { Type: HttpApi, Properties: { ApiId: !Ref Api, Method: ANY, Path: "/v1/domains/{domain}/alerts/{id}" } }
        Ack: { Type: HttpApi, Properties: { ApiId: !Ref Api, Method: ANY, Path: "/v1/domains/{domain}/alerts/{id}/ack" } }
        Snoozes: { Type: HttpApi, Properties: { ApiId: !Ref Api, Method: ANY, Path: "/v1/domains/{domain}/snoozes" } }
        Snooze: { Type: HttpApi, Properties: { ApiId: !Ref Api, Method: ANY, Path: "/v1/domains/{domain}/things/{thing}/snooze" } }
        Firing: { Type: HttpApi, Properties: { ApiId: !Ref Api, Method: ANY, Path: "/v1/alerts" } }

  PortalFunction:
    Type: AWS::Serverless::Function
    Condition: HasPortal
    Metadata:
      BuildMethod: rust-cargolambda
      BuildProperties: { Binary: portal }
    Properties:
      Description: Dashboards, share links, the brand and usage
      CodeUri: functions/support/portal
      # The same as the metrics function, since widgets run the same queries.
      MemorySize: 1024
      LoggingConfig: { LogGroup: !Ref PortalLogs }
      Policies:
        - !Ref AuthorisePolicy
        - Statement:
            - Effect: Allow
              Action: [dynamodb:BatchGetItem, dynamodb:GetItem, dynamodb:Query, dynamodb:PutItem, dynamodb:DeleteItem]
              Resource: !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${TablePrefix}records
            - Effect: Allow
              Action: [dynamodb:Query]
              Resource: !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${TablePrefix}things
            - Effect: Allow
              Action: [dynamodb:Query]
              Resource: !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${TablePrefix}metrics
            - Effect: Allow
              Action: [dynamodb:BatchGetItem, dynamodb:Query]
              Resource: !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${TablePrefix}digests
            - Effect: Allow
              Action: [dynamodb:PutItem, dynamodb:DeleteItem, dynamodb:BatchWriteItem]
              Resource: !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${TablePrefix}tokens
            - Effect: Allow
              Action: [dynamodb:Query]
              Resource: !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${TablePrefix}tokens/index/owner_index
            - Effect: Allow
              Action: [dynamodb:Scan, dynamodb:UpdateItem]
              Resource: !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${TablePrefix}domains
            - Effect: Allow
              Action: [dynamodb:Query]
              Resource: !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${TablePrefix}jobs/index/due_index
      Events:
        Dashboards: { Type: HttpApi, Properties: { ApiId: !Ref Api, Method: ANY, Path: "/v1/domains/{domain}/dashboards" } }
        Dashboard: { Type: HttpApi, Properties: { ApiId: !Ref Api, Method: ANY, Path: "/v1/domains/{domain}/dashboards/{name}" } }
        Variables: { Type: HttpApi, Properties: { ApiId: !Ref Api, Method: ANY, Path: "/v1/domains/{domain}/dashboards/{name}/variables" } }
        Suggestion: { Type: HttpApi, Properties: { ApiId: !Ref Api, Method: ANY, Path: "/v1/domains/{domain}/dashboard-suggestion" } }
        Widget: { Type: HttpApi, Properties: { ApiId: !Ref Api, Method: ANY, Path: "/v1/domains/{domain}/dashboards/{name}/widgets/{id}" } }
        Preview: { Type: HttpApi, Properties: { ApiId: !Ref Api, Method: ANY, Path: "/v1/domains/{domain}/widget-preview" } }
        Shares: { Type: HttpApi, Properties: { ApiId: !Ref Api, Method: ANY, Path: "/v1/domains/{domain}/dashboards/{name}/shares" } }
        Share: { Type: HttpApi, Properties: { ApiId: !Ref Api, Method: ANY, Path: "/v1/domains/{domain}/dashboards/{name}/shares/{id}" } }
        Brand: { Type: HttpApi, Properties: { ApiId: !Ref Api, Method: ANY, Path: "/v1/domains/{domain}/brand" } }
        DefaultBrand: { Type: HttpApi, Properties: { ApiId: !Ref Api, Method: ANY, Path: "/v1/brand" } }
        Logo: { Type: HttpApi, Properties: { ApiId: !Ref Api, Method: ANY, Path: "/v1/logos/{id}" } }
        Usage: { Type: HttpApi, Properties: { ApiId: !Ref Api, Method: ANY, Path: "/v1/domains/{domain}/usage" } }
        AllUsage: { Type: HttpApi, Properties: { ApiId: !Ref Api, Method: ANY, Path: "/v1/usage" } }

  AdaptersFunction:
    Type: AWS::Serverless::Function
    Condition: HasAdapters
    Metadata:
      BuildMethod: rust-cargolambda
      BuildProperties: { Binary: adapters }
    Properties:
      Description: Other systems' protocols
      CodeUri: functions/support/adapters
      # The same as the metrics function, since both run the same writes and queries.
      MemorySize: 1024
      LoggingConfig: { LogGroup: !Ref AdaptersLogs }
      Policies:
        - !Ref AuthorisePolicy
        - Statement:
            - Effect: Allow
              Action: [dynamodb:UpdateItem, dynamodb:PutItem, dynamodb:Query]
              Resource: !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${TablePrefix}metrics
            - Effect: Allow
              Action: [dynamodb:GetItem, dynamodb:PutItem, dynamodb:Query]
              Resource: !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${TablePrefix}things
            - Effect: Allow
              Action: [dynamodb:BatchGetItem, dynamodb:Query, dynamodb:BatchWriteItem]
              Resource: !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${TablePrefix}digests
            - Effect: Allow
              Action: [dynamodb:GetItem, dynamodb:PutItem]
              Resource: !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${TablePrefix}jobs
            - Effect: Allow
              Action: [dynamodb:BatchGetItem, dynamodb:GetItem, dynamodb:PutItem, dynamodb:Query, dynamodb:ConditionCheckItem]
              Resource: !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${TablePrefix}records
            # For SHOW DATABASES.
            - Effect: Allow
              Action: [dynamodb:Scan]
              Resource: !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${TablePrefix}domains
            - Effect: Allow
              Action: [dynamodb:Query]
              Resource: !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${TablePrefix}memberships/index/username_index
      Events:
        # One route for each path, so that queries or one protocol's traffic cannot throttle another protocol's writes.
        WriteV1: { Type: HttpApi, Properties: { ApiId: !Ref Api, Method: ANY, Path: "/write" } }
        WriteV2: { Type: HttpApi, Properties: { ApiId: !Ref Api, Method: ANY, Path: "/api/v2/write" } }
        WriteV3: { Type: HttpApi, Properties: { ApiId: !Ref Api, Method: ANY, Path: "/api/v3/write_lp" } }
        Query: { Type: HttpApi, Properties: { ApiId: !Ref Api, Method: ANY, Path: "/query" } }
        Ping: { Type: HttpApi, Properties: { ApiId: !Ref Api, Method: ANY, Path: "/ping" } }
        # API Gateway answers /ping itself, so InfluxDB's clients are given a URL that ends in /influx.
        InfluxWriteV1: { Type: HttpApi, Properties: { ApiId: !Ref Api, Method: ANY, Path: "/influx/write" } }
        InfluxWriteV2: { Type: HttpApi, Properties: { ApiId: !Ref Api, Method: ANY, Path: "/influx/api/v2/write" } }
        InfluxWriteV3: { Type: HttpApi, Properties: { ApiId: !Ref Api, Method: ANY, Path: "/influx/api/v3/write_lp" } }
        InfluxQuery: { Type: HttpApi, Properties: { ApiId: !Ref Api, Method: ANY, Path: "/influx/query" } }
        InfluxPing: { Type: HttpApi, Properties: { ApiId: !Ref Api, Method: ANY, Path: "/influx/ping" } }
        # LoRaWAN network servers.
        Ttn: { Type: HttpApi, Properties: { ApiId: !Ref Api, Method: ANY, Path: "/integrations/ttn" } }
        TtnByPath: { Type: HttpApi, Properties: { ApiId: !Ref Api, Method: ANY, Path: "/integrations/ttn/{event}" } }
        ChirpStack: { Type: HttpApi, Properties: { ApiId: !Ref Api, Method: ANY, Path: "/integrations/chirpstack" } }
        # ThingsBoard devices.
        Telemetry: { Type: HttpApi, Properties: { ApiId: !Ref Api, Method: ANY, Path: "/api/v1/{key}/telemetry" } }
        Attributes: { Type: HttpApi, Properties: { ApiId: !Ref Api, Method: ANY, Path: "/api/v1/{key}/attributes" } }
        AttributeUpdates: { Type: HttpApi, Properties: { ApiId: !Ref Api, Method: ANY, Path: "/api/v1/{key}/attributes/updates" } }
        # ThingSpeak devices.
        Update: { Type: HttpApi, Properties: { ApiId: !Ref Api, Method: ANY, Path: "/update" } }
        UpdateJson: { Type: HttpApi, Properties: { ApiId: !Ref Api, Method: ANY, Path: "/update.json" } }
        BulkUpdate: { Type: HttpApi, Properties: { ApiId: !Ref Api, Method: ANY, Path: "/channels/{channel}/bulk_update.json" } }

  ConsoleFunction:
    Type: AWS::Serverless::Function
    Condition: HasConsole
    Metadata:
      BuildMethod: rust-cargolambda
      BuildProperties: { Binary: console }
    Properties:
      Description: The web console, the OpenAPI document, and the reply to unknown paths
      CodeUri: functions/support/console
      MemorySize: 128
      LoggingConfig: { LogGroup: !Ref ConsoleLogs }
      Environment:
        Variables:
          THINGSTEAD_MAP_TILES: !Ref MapTiles
          THINGSTEAD_MAP_ATTRIBUTION: !Ref MapAttribution
      Events:
        OpenApi: { Type: HttpApi, Properties: { ApiId: !Ref Api, Method: ANY, Path: "/openapi.json" } }
        Page: { Type: HttpApi, Properties: { ApiId: !Ref Api, Method: ANY, Path: "/" } }
        # The variable must be named `proxy`: SAM turns no other greedy variable into a wildcard in its permission.
        Asset: { Type: HttpApi, Properties: { ApiId: !Ref Api, Method: ANY, Path: "/assets/{proxy+}" } }
        # The $default route, for every path that no other route matches.
        Default: { Type: HttpApi, Properties: { ApiId: !Ref Api } }

  # ---- MQTT through IoT Core -----------------------------------------------------------------------------------------

  # A rule without FROM is reached only by Basic Ingest, and `topic(1)` is the segment after the rule's name.
  MqttRule:
    Type: AWS::IoT::TopicRule
    Condition: HasMqtt
    Properties:
      RuleName: !If
        - HasMqttRuleName
        - !Ref MqttRuleName
        - Fn::Join: [_, { Fn::Split: ["-", !Ref AWS::StackName] }]
      TopicRulePayload:
        AwsIotSqlVersion: "2016-03-23"
        Sql: SELECT encode(*, 'base64') AS payload, topic(1) AS domain, topic(2) AS thing, principal() AS principal, timestamp() AS received
        Actions:
          - Lambda: { FunctionArn: !GetAtt AdaptersFunction.Arn }
        ErrorAction:
          Sqs: { QueueUrl: !Ref MqttFailures, RoleArn: !GetAtt MqttRuleRole.Arn }

  # The adapters function trusts the topic, so this policy keeps tenants apart. A certificate may publish only to the
  # domain and thing that the attributes of its IoT thing name.
  MqttDevicePolicy:
    Type: AWS::IoT::Policy
    Condition: HasMqtt
    # IoT Core refuses to delete a policy that is attached to a certificate, which would make `sam delete` fail.
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: [iot:Connect]
            Resource: !Sub arn:${AWS::Partition}:iot:${AWS::Region}:${AWS::AccountId}:client/${!iot:Connection.Thing.ThingName}
            Condition: { Bool: { "iot:Connection.Thing.IsAttached": "true" } }
          - Effect: Allow
            Action: [iot:Publish]
            Resource: !Sub arn:${AWS::Partition}:iot:${AWS::Region}:${AWS::AccountId}:topic/$aws/rules/${MqttRule}/${!iot:Connection.Thing.Attributes[domain]}/${!iot:Connection.Thing.Attributes[thing]}

  MqttPermission:
    Type: AWS::Lambda::Permission
    Condition: HasMqtt
    Properties:
      FunctionName: !Ref AdaptersFunction
      Action: lambda:InvokeFunction
      Principal: iot.amazonaws.com
      SourceAccount: !Ref AWS::AccountId
      SourceArn: !GetAtt MqttRule.Arn

  # A device gets its PUBACK even if storing its message fails, so such messages are kept in this queue.
  MqttFailures:
    Type: AWS::SQS::Queue
    Condition: HasMqtt
    Properties: { MessageRetentionPeriod: 1209600, SqsManagedSseEnabled: true }

  MqttRetries:
    Type: AWS::Lambda::EventInvokeConfig
    Condition: HasMqtt
    DependsOn: MqttFailuresPolicy
    Properties:
      FunctionName: !Ref AdaptersFunction
      Qualifier: $LATEST
      MaximumRetryAttempts: 2
      DestinationConfig:
        OnFailure: { Destination: !GetAtt MqttFailures.Arn }

  MqttFailuresPolicy:
    Type: AWS::IAM::RolePolicy
    Condition: HasMqtt
    Properties:
      RoleName: !Ref AdaptersFunctionRole
      PolicyName: mqtt-failures
      PolicyDocument:
        Version: "2012-10-17"
        Statement: [{ Effect: Allow, Action: [sqs:SendMessage], Resource: !GetAtt MqttFailures.Arn }]

  MqttRuleRole:
    Type: AWS::IAM::Role
    Condition: HasMqtt
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{ Effect: Allow, Principal: { Service: iot.amazonaws.com }, Action: [sts:AssumeRole] }]
      Policies:
        - PolicyName: mqtt-failures
          PolicyDocument:
            Version: "2012-10-17"
            Statement: [{ Effect: Allow, Action: [sqs:SendMessage], Resource: !GetAtt MqttFailures.Arn }]

  # ---- Secrets -------------------------------------------------------------------------------------------------------
  # Any read-only role can see a function's environment, so the environment holds only the ARNs of these secrets.

  SmtpUrlSecret:
    Type: AWS::SecretsManager::Secret
    Condition: HasSmtp
    Properties:
      Description: The server for Thingstead's mail channels
      SecretString: !Ref SmtpUrl

  WorkerSecretPolicy:
    Type: AWS::IAM::RolePolicy
    Condition: HasSmtp
    Properties:
      RoleName: !Ref WorkerFunctionRole
      PolicyName: secret
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: [secretsmanager:GetSecretValue]
            Resource: !Ref SmtpUrlSecret

  AlertsSecretPolicy:
    Type: AWS::IAM::RolePolicy
    Condition: HasAlertsAndSmtp
    Properties:
      RoleName: !Ref AlertsFunctionRole
      PolicyName: secret
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: [secretsmanager:GetSecretValue]
            Resource: !Ref SmtpUrlSecret

  OidcSecret:
    Type: AWS::SecretsManager::Secret
    Condition: HasOidcSecret
    Properties:
      Description: The secret of Thingstead's OIDC client
      SecretString: !Ref OidcClientSecret

  UsersSecretPolicy:
    Type: AWS::IAM::RolePolicy
    Condition: HasOidcSecret
    Properties:
      RoleName: !Ref UsersFunctionRole
      PolicyName: secret
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: [secretsmanager:GetSecretValue]
            Resource: !Ref OidcSecret

  # ---- Logs ----------------------------------------------------------------------------------------------------------
  # CloudFormation generates the groups' names. Lambda recreates a deleted group when late lines arrive, so a fixed
  # name would already be taken at the next deployment after `sam delete` or a rollback.

  UsersLogs:
    Type: AWS::Logs::LogGroup
    DeletionPolicy: Delete
    UpdateReplacePolicy: Retain
    Properties: { RetentionInDays: !Ref LogRetentionDays }

  DomainsLogs:
    Type: AWS::Logs::LogGroup
    DeletionPolicy: Delete
    UpdateReplacePolicy: Retain
    Properties: { RetentionInDays: !Ref LogRetentionDays }

  MembershipsLogs:
    Type: AWS::Logs::LogGroup
    DeletionPolicy: Delete
    UpdateReplacePolicy: Retain
    Properties: { RetentionInDays: !Ref LogRetentionDays }

  ThingsLogs:
    Type: AWS::Logs::LogGroup
    DeletionPolicy: Delete
    UpdateReplacePolicy: Retain
    Properties: { RetentionInDays: !Ref LogRetentionDays }

  MetricsLogs:
    Type: AWS::Logs::LogGroup
    DeletionPolicy: Delete
    UpdateReplacePolicy: Retain
    Properties: { RetentionInDays: !Ref LogRetentionDays }

  WorkerLogs:
    Type: AWS::Logs::LogGroup
    DeletionPolicy: Delete
    UpdateReplacePolicy: Retain
    Properties: { RetentionInDays: !Ref LogRetentionDays }

  AlertsLogs:
    Type: AWS::Logs::LogGroup
    DeletionPolicy: Delete
    UpdateReplacePolicy: Retain
    Properties: { RetentionInDays: !Ref LogRetentionDays }

  PortalLogs:
    Type: AWS::Logs::LogGroup
    DeletionPolicy: Delete
    UpdateReplacePolicy: Retain
    Properties: { RetentionInDays: !Ref LogRetentionDays }

  AdaptersLogs:
    Type: AWS::Logs::LogGroup
    DeletionPolicy: Delete
    UpdateReplacePolicy: Retain
    Properties: { RetentionInDays: !Ref LogRetentionDays }

  ConsoleLogs:
    Type: AWS::Logs::LogGroup
    DeletionPolicy: Delete
    UpdateReplacePolicy: Retain
    Properties: { RetentionInDays: !Ref LogRetentionDays }

  # ---- Alarms --------------------------------------------------------------------------------------------------------

  AlarmTopic:
    Type: AWS::SNS::Topic

  AlarmSubscription:
    Type: AWS::SNS::Subscription
    Condition: HasAlarmEmail
    Properties: { TopicArn: !Ref AlarmTopic, Protocol: email, Endpoint: !Ref AlarmEmail }

  ApiErrorsAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: Requests ended in a 5xx. Errors and throttles of every HTTP function, and of its tables, show here.
      Namespace: AWS/ApiGateway
      MetricName: 5xx
      Dimensions: [{ Name: ApiId, Value: !Ref Api }]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  WorkerErrorsAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: The worker, or one of its jobs, failed.
      Namespace: AWS/Lambda
      MetricName: Errors
      Dimensions: [{ Name: FunctionName, Value: !Ref WorkerFunction }]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  # The worker reports failed records in its reply, which Lambda's Errors metric does not count.
  StreamErrorsFilter:
    Type: AWS::Logs::MetricFilter
    Properties:
      LogGroupName: !Ref WorkerLogs
      FilterPattern: '{ $.message = "stream records failed" }'
      MetricTransformations:
        - { MetricNamespace: !Sub "Thingstead/${AWS::StackName}", MetricName: StreamErrors, MetricValue: "1" }

  StreamErrorsAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: Stream records failed, and alerts wait while Lambda retries them. The worker's log has the cause.
      Namespace: !Sub Thingstead/${AWS::StackName}
      MetricName: StreamErrors
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  StreamAgeAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: The worker is over 10 minutes behind the stream, which keeps records for 24 hours.
      Namespace: AWS/Lambda
      MetricName: IteratorAge
      Dimensions: [{ Name: FunctionName, Value: !Ref WorkerFunction }]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 600000
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  StreamFailuresAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: The worker has missed stream records. Run `thingstead rebuild`, then empty the queue.
      Namespace: AWS/SQS
      MetricName: ApproximateNumberOfMessagesVisible
      Dimensions: [{ Name: QueueName, Value: !GetAtt StreamFailures.QueueName }]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  MqttFailuresAlarm:
    Type: AWS::CloudWatch::Alarm
    Condition: HasMqtt
    Properties:
      AlarmDescription: MQTT messages could not be stored. They are in the queue for 14 days.
      Namespace: AWS/SQS
      MetricName: ApproximateNumberOfMessagesVisible
      Dimensions: [{ Name: QueueName, Value: !GetAtt MqttFailures.QueueName }]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  MetricsThrottlesAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: Lambda throttled the metrics function. Raise the account's concurrency quota.
      Namespace: AWS/Lambda
      MetricName: Throttles
      Dimensions: [{ Name: FunctionName, Value: !Ref MetricsFunction }]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  WorkerThrottlesAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: Lambda throttled the worker. Raise the account's concurrency quota.
      Namespace: AWS/Lambda
      MetricName: Throttles
      Dimensions: [{ Name: FunctionName, Value: !Ref WorkerFunction }]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  WriteThrottlesAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: DynamoDB throttled writes of readings.
      Namespace: AWS/DynamoDB
      MetricName: WriteThrottleEvents
      Dimensions: [{ Name: TableName, Value: !Sub "${TablePrefix}metrics" }]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  ReadThrottlesAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: DynamoDB throttled reads of readings.
      Namespace: AWS/DynamoDB
      MetricName: ReadThrottleEvents
      Dimensions: [{ Name: TableName, Value: !Sub "${TablePrefix}metrics" }]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

Outputs:
  Url:
    Description: Where the API is
    Value: !If [HasDomain, !Sub "https://${DomainName}", !Sub "https://${Api}.execute-api.${AWS::Region}.${AWS::URLSuffix}"]
  TablePrefix:
    Description: What the tables' names start with
    Value: !Ref TablePrefix
  DnsTarget:
    Condition: HasDomain
    Description: Point a CNAME or alias record for DomainName at this
    Value: !GetAtt ApiDomain.RegionalDomainName
  AlarmTopic:
    Description: The SNS topic that the alarms go to
    Value: !Ref AlarmTopic
  MqttTopic:
    Condition: HasMqtt
    Description: Where devices publish
    Value: !Sub $aws/rules/${MqttRule}/DOMAIN/THING
  MqttDevicePolicy:
    Condition: HasMqtt
    Description: The IoT policy to attach to each device's certificate
    Value: !Ref MqttDevicePolicy
