# Run `mvn package` first.
FROM eclipse-temurin:17-jre
COPY target/invoice-service.jar /app/invoice-service.jar
USER 1000
ENTRYPOINT ["java", "-jar", "/app/invoice-service.jar"]
