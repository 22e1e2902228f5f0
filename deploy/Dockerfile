FROM golang:1.27 AS build
WORKDIR /src
# In mainland China: --build-arg GOPROXY=https://goproxy.cn,direct
ARG GOPROXY=https://proxy.golang.org,direct
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION=unknown
RUN make build VERSION=$VERSION
# `verifyonce demo` keeps its database in /tmp. COPY preserves the mode only of a directory below the one that it copies.
RUN mkdir /rootfs && mkdir -m 1777 /rootfs/tmp

FROM scratch
COPY --from=build /rootfs/ /
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /src/bin/api /src/bin/worker /src/bin/verifyonce /usr/local/bin/
ENV PATH=/usr/local/bin VERIFYONCE_CONFIG=/etc/verifyonce/verifyonce.yaml
USER 65532:65532
EXPOSE 8080 8081
CMD ["api", "--listen", ":8080", "--admin-listen", ":8081"]
